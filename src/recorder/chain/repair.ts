import { basename, join } from 'node:path';
import { sha256 } from '#hash';
import { toHex } from '../../../proofs/encoding.js';
import { parseRecorderNote } from '../../../proofs/recorder-note.js';
import type { AppendFile } from './append-file.js';
import { writePrivateFile } from './folder.js';

/** Describes the bytes that were cut off the end of a file. `kept_as` names their copy in the recorder's folder. */
export interface SavedTail {
  bytes: number;
  sha256: string;
  kept_as: string;
}

/** Whether a line could be an interrupted write, which leaves the start of a record or, after a power cut, zeros. */
export function mayBeTorn(lastLine: Buffer): boolean {
  return ['{', '\0'].includes(lastLine.toString().trimStart().charAt(0));
}

/** The length of a file of notes, leaving out those that a crash left, whole or torn, for positions past `records`. */
export async function validNotesLength(file: AppendFile, records: number): Promise<number> {
  for (let end = file.size; end > 0;) {
    const line = await file.lineBefore(end);
    if ((parseRecorderNote(line.toString())?.position ?? Infinity) <= records) return Math.min(file.size, end + 1);
    end -= line.length + 1;
  }
  return 0;
}

/**
 * Truncates the file to `length`, and makes sure that it ends with a line end. The bytes that are cut off are first
 * saved in `folder`, so nothing is lost.
 */
export async function cutOffTail(file: AppendFile, length: number, folder: string): Promise<SavedTail | undefined> {
  const tail = await file.read(length, file.size);
  let saved: SavedTail | undefined;
  if (tail.toString().trim() !== '') {
    const digest = toHex(sha256(tail));
    saved = { bytes: tail.length, sha256: digest, kept_as: `torn-${digest.slice(0, 16)}` };
    await writePrivateFile(join(folder, saved.kept_as), Buffer.concat([Buffer.from(`${basename(file.path)}\n`), tail]));
    await file.truncate(length);
  }
  if ((await file.lineBefore(file.size)).length > 0) {
    await file.write('\n');
    file.commit();
  }
  return saved;
}
