import { concatBytes } from '../../encoding.js';
import { AnchorlogError } from '../../errors.js';
import { describeFileStart, UTF16 } from '../../file-kind.js';
import { parseStrictJson, type JsonObject } from '../../json/strict.js';
import { isReportKeys, KEPT_CONTENT_NAME, STATE_TEXT } from '../../recorder-note.js';
import type { FolderFile, HarmlessKind, SkippedFile } from './files.js';
import { isKeptContent } from './note-lines.js';

// Decides which files an audit may pass over. The audited party chooses the file names, so a harmless name is never
// enough: the content must fit it too.

const BY_PATH: [HarmlessKind, RegExp][] = [
  ['litter', /(^|\/)(\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini|\.directory|\.git(keep|ignore|attributes|\/.*))$/i],
  ['readme', /(^|\/)read[-_ ]?me(\.(md|txt|rst|html|pdf))?$/i],
  ['checksums', /(^|\/)(md5|sha\d+|b2|check)sums?(\.txt)?$|\.(md5|sha\d+)(sums?)?$/i],
];
/** The files of the empty LevelDB store that a recorder keeps for its lock. */
const LEVEL_FILE = /^lock\/(LOCK|LOG|LOG\.old|CURRENT|MANIFEST-\d+|\d+\.log)$/;
const RECORDER_FILE = /^(recorder|owner|queue\/[^/]+)\.json$/;
const RECORDER_FORMAT = /^anchorlog\/(recorder|recorder-owner|queued-call)\/v1$/;
const NAMED_LIKE_RECORDS = /\.(jsonl|ndjson|log|csv)([^\w/][^/]*)?$/i;
const RECORD_FIELD = /"(chain_id|previous_hash|subject_id|prev_hash)" ?:/;
/** Any JSON object could be a record. Git's sample hooks have some, so there only a file's start counts. */
const JSON_OBJECT = /\{ ?"([^"\p{Cc}]{0,200}" ?:|[^"\p{Cc}]{200})/u;
const GIT_FILE = /(^|\/)\.git\//;
const CHECKSUM_LINE = /^\W{0,4}([0-9a-f]{32,128}(\s.*)?|[\w-]+ ?\(.*\) ?= ?[0-9a-f]{32,128})?$/i;
/** How a bundle, a report in JSON or text, and a recorder's state begin. Only such a file is read whole into memory. */
const OUR_START = /^(.sanchorlog\/bundle\/|\W{0,12}"(verdict|format)"|\W{0,3}(verified|failed|unconfirmed))/;
/**
 * A report can hold anything between its start and its end. So it must also be named like a report, which keeps
 * a reader from taking it for records.
 */
const NAMED_LIKE_REPORT = /(report|verdict|(^|\/)(audit|verify|result|out(put)?)\b)[^/]*$/i;
const TEXT_REPORT = /^(verified|(failed|unconfirmed): [a-z-]+)\r?\n/;
const TEXT_REPORT_END =
  /\n(Checked at [^\n]+ clock| {2}- Who wrote the records| {2}- Whether the tenant has other chains)\.\s*$/;
const CBOR_ARRAY = 4;
const START_CHARACTERS = 4096;
const MAX_CHECKSUMS_BYTES = 64 * 1024 * 1024;
const MAX_OWN_FILE_BYTES = 1024 * 1024 * 1024;

export type BundleTest = (bytes: Uint8Array) => boolean;

/** The harmless kind that a file's path alone suggests, if any. */
export function kindByPath(path: string): HarmlessKind | undefined {
  return BY_PATH.find(([, pattern]) => pattern.test(path))?.[0];
}

/**
 * Decides whether a file that belongs to no chain is passed over, or counts as unchecked.
 * @param inRecorder the file's path within a recorder's folder, if it lies in one beside a chain.
 */
export async function classifyOtherFile(file: FolderFile, isBundle: BundleTest, inRecorder = ''): Promise<SkippedFile> {
  const { path } = file;
  let kind = LEVEL_FILE.test(inRecorder) ? 'recorder' : kindByPath(path);
  const decoder = new TextDecoder('latin1');
  const chunks: Uint8Array[] = [];
  let start = '';
  // The end of the previous chunk, so that a field name is found even if it spans two chunks.
  let carried = '';
  let length = 0;
  try {
    const isNamedKept =
      inRecorder.startsWith('content/') && KEPT_CONTENT_NAME.test(inRecorder.slice('content/'.length));
    if (isNamedKept && (await isKeptContent(file.open()))) return { file: path, code: 'recorder', isPassedOver: true };
    for await (const chunk of file.open()) {
      // Dropping zero bytes lets the search find field names in UTF-16 too.
      const text = carried + decoder.decode(chunk).replaceAll('\0', '');
      const squeezed = text.replace(/\s+/g, ' ');
      const mustLackObjects = kindByPath(path) && (!GIT_FILE.test(path) || /^\W{0,8}\{/.test(start || squeezed));
      if (RECORD_FIELD.test(withoutEscapes(squeezed)) || (mustLackObjects && JSON_OBJECT.test(squeezed)))
        return { file: path, code: 'holds-records' };
      if (start.length < START_CHARACTERS) start += text.slice(carried.length);
      carried = squeezed.slice(-256);
      length += chunk.length;
      if (kind && kind !== 'checksums') continue;
      const isOther =
        length > (kind ? MAX_CHECKSUMS_BYTES : MAX_OWN_FILE_BYTES) ||
        (!kind && length >= START_CHARACTERS && !OUR_START.test(start));
      if (isOther) return { file: path, code: 'unknown' };
      chunks.push(new Uint8Array(chunk));
    }
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    return { file: path, code: 'unreadable', error };
  }
  if (length === 0) kind ??= 'empty';
  if (!NAMED_LIKE_RECORDS.test(path)) kind ??= kindByContent(concatBytes(...chunks), { path, inRecorder, isBundle });
  const fits = kind !== 'checksums' || isChecksumList(decoder.decode(concatBytes(...chunks)).replaceAll('\0', ''));
  return kind && fits ? { file: path, code: kind, isPassedOver: true } : { file: path, code: 'unknown' };
}

function isChecksumList(text: string): boolean {
  return text.split('\n').every((line) => CHECKSUM_LINE.test(line.trim()));
}

function withoutEscapes(text: string): string {
  return text.replace(/\\u(00[0-9a-f]{2})/gi, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
}

/**
 * Recognises a file that anchorlog wrote. The whole file is checked, since anything could follow a start
 * that only looks right.
 */
function kindByContent(
  bytes: Uint8Array,
  { path, inRecorder, isBundle }: { path: string; inRecorder: string; isBundle: BundleTest },
): HarmlessKind | undefined {
  try {
    if (bytes[0]! >> 5 === CBOR_ARRAY) return isBundle(bytes) ? 'bundle' : undefined;
    const text = new TextDecoder(describeFileStart(bytes) === UTF16 ? 'utf-16le' : 'utf-8').decode(bytes);
    if (NAMED_LIKE_REPORT.test(path) && TEXT_REPORT.test(text) && TEXT_REPORT_END.test(text.slice(-200)))
      return 'report';
    if (inRecorder === 'state.json') return STATE_TEXT.test(text) ? 'recorder' : undefined;
    if (/^reports(\.old)?$/.test(inRecorder)) return isReportKeys(text) ? 'recorder' : undefined;
    const { format, verdict, checked, not_checked } = parseStrictJson(text, 'it') as JsonObject;
    if (RECORDER_FILE.test(inRecorder)) return RECORDER_FORMAT.test(String(format)) ? 'recorder' : undefined;
    const isReport = typeof verdict === 'string' && Array.isArray(checked) && Array.isArray(not_checked);
    return isReport && NAMED_LIKE_REPORT.test(path) ? 'report' : undefined;
  } catch {
    return undefined;
  }
}
