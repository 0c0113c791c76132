import { concatBytes, isCount, parseUtf8 } from '../../encoding.js';
import { isJsonObject } from '../../json/strict.js';
import type { ByteStream } from '../../profiles/profile.js';
import { parseRecorderNote, type RecorderNote } from '../../recorder-note.js';

/** A recorder keeps up to 4 MiB of JSON text, which at most doubles when it is written as a string. */
export const MAX_NOTE_BYTES = 9 * 1024 * 1024;
const LF = 0x0a;

export interface NoteLine {
  line: number;
  /** Absent if the line is not a note. */
  note?: RecorderNote;
}

export function isSalt(value: unknown): value is string {
  return typeof value === 'string' && /^[0-9a-f]{32}$/.test(value);
}

/** The lines of a file of notes that are not blank. */
export async function* noteLines(input: ByteStream): AsyncGenerator<NoteLine, void> {
  let line = 0;
  for await (const text of boundedLines(input)) {
    line++;
    if (text?.trim() === '') continue;
    const note = text === undefined ? undefined : parseRecorderNote(text);
    yield { line, note: note && isWellFormed(note) ? note : undefined };
  }
}

/** Only `text` may hold words. A salt beside a text is checked later, with that text. */
function isWellFormed({ position, head, salts = {}, salt, text, sealed }: RecorderNote): boolean {
  const matches = (value: unknown, pattern: RegExp): boolean => typeof value === 'string' && pattern.test(value);
  return (
    isCount(position) &&
    matches(head, /^([0-9a-f]{64}){1,2}$/) &&
    isJsonObject(salts) &&
    [salts.parameters, salts.result].every((value) => value === undefined || isSalt(value)) &&
    (text === undefined ? salt === undefined || isSalt(salt) : typeof text === 'string') &&
    (sealed === undefined || matches(sealed, /^[A-Za-z0-9+/]+={0,2}$/))
  );
}

/** Gives undefined for a line that is too long or is not UTF-8. */
async function* boundedLines(input: ByteStream): AsyncGenerator<string | undefined, void> {
  let held: Uint8Array[] = [];
  let length = 0;
  const take = (last: Uint8Array): string | undefined => {
    const bytes =
      length + last.length > MAX_NOTE_BYTES ? undefined : held.length > 0 ? concatBytes(...held, last) : last;
    [held, length] = [[], 0];
    try {
      return bytes && parseUtf8(bytes, 'the note');
    } catch {
      return undefined;
    }
  };
  for await (const chunk of input) {
    let start = 0;
    for (let end; (end = chunk.indexOf(LF, start)) >= 0; start = end + 1) yield take(chunk.subarray(start, end));
    length += chunk.length - start;
    // A copy, because whoever gave the chunk may fill it again.
    if (length <= MAX_NOTE_BYTES && start < chunk.length) held.push(new Uint8Array(chunk.subarray(start)));
  }
  yield take(new Uint8Array());
}
