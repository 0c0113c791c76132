import { concatBytes, isCount, parseUtf8 } from '../../encoding.js';
import { isJsonObject } from '../../json/strict.js';
import type { ByteStream } from '../../profiles/profile.js';
import {
  isHostedHeader,
  KEPT_CONTENT_FORMAT,
  parseRecorderNote,
  type HostedHeader,
  type RecorderNote,
} from '../../recorder-note.js';

/** A recorder keeps up to 4 MiB of JSON text, which at most doubles when it is written as a string. */
export const MAX_NOTE_BYTES = 9 * 1024 * 1024;
const LF = 0x0a;
/** One record's kept content is up to two values of 4 MiB and its event, in base64. */
const MAX_KEPT_LINE_BYTES = 12 * 1024 * 1024;
const KEPT_HEADER = new RegExp(`^${KEPT_CONTENT_FORMAT}:[A-Za-z0-9+/]{22}==$`);
const KEPT_LINE = /^\d{1,15}:[A-Za-z0-9+/]+={0,2}$/;
/** A write that is under way, or was cut by a crash, leaves the start of a line or zeros. */
const UNFINISHED_KEPT_LINE = /^(\d{1,15}(:[A-Za-z0-9+/]*={0,2})?)?\0*$/;

export interface NoteLine {
  line: number;
  /** Absent if the line is not a note. */
  note?: RecorderNote;
  header?: HostedHeader;
}

export function isSalt(value: unknown): value is string {
  return typeof value === 'string' && /^[0-9a-f]{32}$/.test(value);
}

/** Parses a recorder's file of notes, and yields each line that is not blank. */
export async function* noteLines(input: ByteStream): AsyncGenerator<NoteLine, void> {
  let line = 0;
  for await (const text of boundedLines(input)) {
    line++;
    if (text?.trim() === '') continue;
    const note = text === undefined ? undefined : parseRecorderNote(text);
    if (line === 1 && isHostedHeader(note)) yield { line, header: note };
    else yield { line, note: note && isWellFormed(note) ? note : undefined };
  }
}

/** Whether a file is kept content from its first byte to its last. That is ciphertext, which shows a reader nothing. */
export async function isKeptContent(input: ByteStream): Promise<boolean> {
  let [isFirst, isUnfinished] = [true, false];
  for await (const line of boundedLines(input, MAX_KEPT_LINE_BYTES)) {
    const text = line?.trim();
    if (text === '') continue;
    if (text === undefined || isUnfinished) return false;
    isUnfinished = !(isFirst ? KEPT_HEADER : KEPT_LINE).test(text);
    if (isUnfinished && !(isFirst ? /^\0+$/ : UNFINISHED_KEPT_LINE).test(text)) return false;
    isFirst = false;
  }
  return true;
}

/**
 * Whether the note's fields have their fixed forms, so that free text can appear only in `text`. A salt beside a text
 * is checked later, with that text.
 */
function isWellFormed({ position, head, salts = {}, salt, text, sealed }: RecorderNote): boolean {
  const matches = (value: unknown, pattern: RegExp): boolean => typeof value === 'string' && pattern.test(value);
  return (
    isCount(position) &&
    matches(head, /^([0-9a-f]{64}){1,2}$/) &&
    isJsonObject(salts) &&
    [salts.parameters, salts.input, salts.result].every((value) => value === undefined || isSalt(value)) &&
    (text === undefined ? salt === undefined || isSalt(salt) : typeof text === 'string') &&
    (sealed === undefined || matches(sealed, /^[A-Za-z0-9+/]+={0,2}$/))
  );
}

/** Yields each line, or undefined in place of one that is too long or is not UTF-8. */
async function* boundedLines(input: ByteStream, maxBytes = MAX_NOTE_BYTES): AsyncGenerator<string | undefined, void> {
  let pending: Uint8Array[] = [];
  let length = 0;
  const finishLine = (last: Uint8Array): string | undefined => {
    const isTooLong = length + last.length > maxBytes;
    let bytes: Uint8Array | undefined;
    if (!isTooLong) bytes = pending.length > 0 ? concatBytes(...pending, last) : last;
    pending = [];
    length = 0;
    try {
      return bytes && parseUtf8(bytes, 'the note');
    } catch {
      return undefined;
    }
  };
  for await (const chunk of input) {
    let start = 0;
    for (let end; (end = chunk.indexOf(LF, start)) >= 0; start = end + 1) yield finishLine(chunk.subarray(start, end));
    length += chunk.length - start;
    // Copy the bytes, because the stream may reuse the chunk's buffer.
    if (length <= maxBytes && start < chunk.length) pending.push(new Uint8Array(chunk.subarray(start)));
  }
  yield finishLine(new Uint8Array());
}
