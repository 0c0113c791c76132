import { basename, join } from 'node:path';
import { sha256 } from '#hash';
import { toHex } from '../../../proofs/encoding.js';
import { parseRecorderNote } from '../../../proofs/recorder-note.js';
import type { AppendFile } from './append-file.js';
import { writePrivate } from './folder.js';

/** What was taken off the end of a file, and where in the recorder's folder it is now. */
export interface SetAside {
  bytes: number;
  sha256: string;
  kept_as: string;
}

/** A write that was cut off leaves the start of a record, or, after a power cut, zeros. */
export function mayBeTorn(lastLine: Buffer): boolean {
  return ['{', '\0'].includes(lastLine.toString().trimStart().charAt(0));
}

/** How long a file of notes is without those, whole or torn, that a crash left for records past `records`. */
export async function lengthOfNotes(file: AppendFile, records: number): Promise<number> {
  for (let end = file.size; end > 0;) {
    const line = await file.lineBefore(end);
    if ((parseRecorderNote(line.toString())?.position ?? Infinity) <= records) return Math.min(file.size, end + 1);
    end -= line.length + 1;
  }
  return 0;
}

/** Ends the file at `length`, with a line end. Nothing is lost: what follows is first saved in `folder`. */
export async function endAt(file: AppendFile, length: number, folder: string): Promise<SetAside | undefined> {
  const rest = await file.read(length, file.size);
  let setAside: SetAside | undefined;
  if (rest.toString().trim() !== '') {
    const digest = toHex(sha256(rest));
    setAside = { bytes: rest.length, sha256: digest, kept_as: `torn-${digest.slice(0, 16)}` };
    await writePrivate(join(folder, setAside.kept_as), Buffer.concat([Buffer.from(`${basename(file.path)}\n`), rest]));
    await file.cutTo(length);
  }
  if ((await file.lineBefore(file.size)).length > 0) {
    await file.write('\n');
    file.accept();
  }
  return setAside;
}
