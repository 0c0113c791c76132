import { concatBytes } from '../../encoding.js';
import { AnchorlogError } from '../../errors.js';
import { describeStart, UTF16 } from '../../file-kind.js';
import { parseStrictJson, type JsonObject } from '../../json/strict.js';
import type { FolderFile, Harmless, Skipped } from './files.js';

// Which files an audit may pass over. The audited party chooses names, so a file's content must fit its name too.

const BY_PATH: [Harmless, RegExp][] = [
  ['litter', /(^|\/)(\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini|\.directory|\.git(keep|ignore|attributes|\/.*))$/i],
  ['readme', /(^|\/)read[-_ ]?me(\.(md|txt|rst|html|pdf))?$/i],
  ['checksums', /(^|\/)(md5|sha\d+|b2|check)sums?(\.txt)?$|\.(md5|sha\d+)(sums?)?$/i],
];
const LEVEL_FILE = /^lock\/(LOCK|LOG|LOG\.old|CURRENT|MANIFEST-\d+|\d+\.log)$/;
const RECORDER_FILE = /^(recorder|owner|queue\/[^/]+)\.json$/;
const RECORDER_FORMAT = /^anchorlog\/(recorder|recorder-owner|queued-call)\/v1$/;
const NAMED_LIKE_RECORDS = /\.(jsonl|ndjson|log|csv)([^\w/][^/]*)?$/i;
const RECORD_FIELD = /"(chain_id|previous_hash|subject_id|prev_hash)" ?:/;
/** How a bundle, a report in JSON or in text, and a recorder's state begin. Only such a file is read into memory. */
const OUR_START = /^(.sanchorlog\/bundle\/|\W{0,12}"(verdict|format)"|\W{0,3}(verified|failed|unconfirmed))/;
/** Any text can lie between a report's first and last lines, so only its name keeps a reader from relying on it. */
const NAMED_LIKE_REPORT = /(report|verdict|(^|\/)(audit|verify|result|out(put)?)\b)[^/]*$/i;
const TEXT_REPORT = /^(verified|(failed|unconfirmed): [a-z-]+)\r?\n/;
const TEXT_REPORT_END =
  /\n(Checked at [^\n]+ clock| {2}- Who wrote the records| {2}- Whether the tenant has other chains)\.\s*$/;
const CBOR_ARRAY = 4;
const START_CHARACTERS = 4096;
const MAX_OWN_FILE_BYTES = 1024 * 1024 * 1024;

export type BundleTest = (bytes: Uint8Array) => boolean;

export function kindByPath(path: string): Harmless | undefined {
  return BY_PATH.find(([, pattern]) => pattern.test(path))?.[0];
}

/**
 * For a file that is no chain's.
 * @param inRecorder its path within a recorder's folder, if it lies in one beside a chain.
 */
export async function classify(file: FolderFile, isBundle: BundleTest, inRecorder = ''): Promise<Skipped> {
  const { path } = file;
  let kind = LEVEL_FILE.test(inRecorder) ? 'recorder' : kindByPath(path);
  const decoder = new TextDecoder('latin1');
  const chunks: Uint8Array[] = [];
  let [start, carried, length] = ['', '', 0];
  try {
    for await (const chunk of file.open()) {
      // Without its zero bytes, UTF-16 reads like any other text.
      const text = carried + decoder.decode(chunk).replaceAll('\0', '');
      const squeezed = text.replace(/\s+/g, ' ');
      if (RECORD_FIELD.test(withoutEscapes(squeezed))) return { file: path, code: 'holds-records' };
      if (start.length < START_CHARACTERS) start += text.slice(carried.length);
      carried = squeezed.slice(-256);
      length += chunk.length;
      if (kind) continue;
      const isOther = length > MAX_OWN_FILE_BYTES || (length >= START_CHARACTERS && !OUR_START.test(start));
      if (isOther) return { file: path, code: 'unknown' };
      chunks.push(new Uint8Array(chunk));
    }
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    return { file: path, code: 'unreadable', error };
  }
  if (!NAMED_LIKE_RECORDS.test(path)) kind ??= kindByContent(concatBytes(...chunks), { path, inRecorder, isBundle });
  const fits = kind !== 'checksums' || /^[^\n]*[0-9a-f]{32}/i.test(start.trimStart().slice(0, START_CHARACTERS));
  return kind && fits ? { file: path, code: kind, isPassedOver: true } : { file: path, code: 'unknown' };
}

function withoutEscapes(text: string): string {
  return text.replace(/\\u(00[0-9a-f]{2})/gi, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
}

/** The whole file must be one of ours, or anything could follow a start that looks like one. */
function kindByContent(
  bytes: Uint8Array,
  { path, inRecorder, isBundle }: { path: string; inRecorder: string; isBundle: BundleTest },
): Harmless | undefined {
  if (bytes.length === 0) return 'empty';
  try {
    if (bytes[0]! >> 5 === CBOR_ARRAY) return isBundle(bytes) ? 'bundle' : undefined;
    const text = new TextDecoder(describeStart(bytes) === UTF16 ? 'utf-16le' : 'utf-8').decode(bytes);
    if (NAMED_LIKE_REPORT.test(path) && TEXT_REPORT.test(text) && TEXT_REPORT_END.test(text.slice(-200)))
      return 'report';
    const { format, verdict, checked, not_checked } = parseStrictJson(text, 'it') as JsonObject;
    if (RECORDER_FILE.test(inRecorder)) return RECORDER_FORMAT.test(String(format)) ? 'recorder' : undefined;
    return typeof verdict === 'string' && Array.isArray(checked) && Array.isArray(not_checked) ? 'report' : undefined;
  } catch {
    return undefined;
  }
}
