import { AnchorlogError } from '../../errors.js';
import type { FolderFile, Harmless, Skipped } from './files.js';

// Which files an audit may pass over. The audited party chooses names, so a file's content must fit its name too.

const BY_PATH: [Harmless, RegExp][] = [
  ['litter', /(^|\/)(\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini|\.directory|\.git(keep|ignore|attributes|\/.*))$/i],
  ['readme', /(^|\/)read[-_ ]?me(\.(md|txt|rst|html|pdf))?$/i],
  ['checksums', /(^|\/)(md5|sha\d+|b2|check)sums?(\.txt)?$|\.(md5|sha\d+)(sums?)?$/i],
];
const BY_START: [Harmless, RegExp][] = [
  ['empty', /^$/],
  // A CBOR array, and in it a text of 19 bytes.
  ['bundle', /^.sanchorlog\/bundle\/v\d/],
  ['report', /^\W{0,12}"verdict": ?"(verified|failed|unconfirmed)",\s*"reason": ?[n"]/],
  ['report', /^\W{0,3}(verified|(failed|unconfirmed): [a-z-]+)\r?\n[^]*\nTenant {6}/],
];
const RECORDER_STATE = /^(recorder\.json|owner\.json|lock\/.+|queue\/[^/]+\.json)$/;
const NAMED_LIKE_RECORDS = /\.(jsonl|ndjson|log|csv)(\W|$)/i;
const RECORD_FIELD = /"(chain_id|previous_hash|subject_id|prev_hash)"\s{0,64}:/;
const START_CHARACTERS = 1024 * 1024;

export function kindByPath(path: string): Harmless | undefined {
  return BY_PATH.find(([, pattern]) => pattern.test(path))?.[0];
}

/**
 * For a file that is no chain's.
 * @param inRecorder its path within a recorder's folder, if it lies in one beside a chain.
 */
export async function classify(file: FolderFile, inRecorder = ''): Promise<Skipped> {
  const { path } = file;
  let kind = RECORDER_STATE.test(inRecorder) ? 'recorder' : kindByPath(path);
  const kindByStart = (start: string): Harmless | undefined =>
    BY_START.find(
      ([code, pattern]) => pattern.test(start) && (code === 'empty' || !NAMED_LIKE_RECORDS.test(path)),
    )?.[0];

  const decoder = new TextDecoder('latin1');
  let [start, carried, hasBytes] = ['', '', false];
  try {
    for await (const chunk of file.open()) {
      hasBytes ||= chunk.length > 0;
      // Without its zero bytes, UTF-16 reads like any other text.
      const text = decoder.decode(chunk).replaceAll('\0', '');
      if (RECORD_FIELD.test(carried + text)) return { file: path, code: 'holds-records' };
      carried = (carried + text).slice(-128);
      if (start.length < START_CHARACTERS) start += text;
      else if (!(kind ??= kindByStart(start))) break;
    }
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    return { file: path, code: 'unreadable', error };
  }
  kind ??= hasBytes && start === '' ? undefined : kindByStart(start);
  const fits = kind !== 'checksums' || /^[^\n]*[0-9a-f]{32}/i.test(start.trimStart().slice(0, 4096));
  return kind && fits ? { file: path, code: kind, isPassedOver: true } : { file: path, code: 'unknown' };
}
