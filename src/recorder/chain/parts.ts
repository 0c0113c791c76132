// Finds and reads the files of one chain: those that were rolled, which the operator may have packed or deleted, and
// then the live one.

import { open, readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import type { ByteStream } from '../../../proofs/profiles/profile.js';
import { parseRolledName, unpackedName } from '../../../proofs/recorder-note.js';
import { isMissing } from './folder.js';

/** A rolled file, by its path without ".gz", and the positions of its first and last records. */
export interface RolledFile {
  path: string;
  first: number;
  last: number;
}

/** A record of the chain. Reading can start at its `place`, for as long as the live file starts at `liveFirst`. */
export interface Mark {
  position: number;
  head: string;
  place?: { liveFirst: number; chain: number; actions: number };
}

/** The records from the position `first` to the chain's end, and their notes. Nothing is opened until it is read. */
export interface Stretch {
  first: number;
  files: { name: string; bytes: ByteStream }[];
  actions: ByteStream[];
  reasoning: ByteStream[];
}

/** Lists, oldest first, the rolled files whose names are followed by `suffix`. */
export async function listRolled(live: string, suffix = ''): Promise<RolledFile[]> {
  const found = new Map<string, RolledFile>();
  for (const entry of await readdir(dirname(live))) {
    if (!entry.endsWith(suffix)) continue;
    const name = unpackedName(entry.slice(0, entry.length - suffix.length));
    const rolled = parseRolledName(name);
    if (rolled?.live === basename(live)) found.set(name, { ...rolled, path: join(dirname(live), name) });
  }
  return [...found.values()].sort((a, b) => a.first - b.first);
}

/**
 * Finds the records from `position` on. The stretch starts earlier if that is in the middle of a file, and later if
 * files are gone. It never spans a missing file, in which an approval may have been used.
 * @param live the live file, with the position of its first record.
 */
export async function stretchFrom(
  position: number,
  live: { path: string; first: number; bytes: ByteStream },
): Promise<Stretch> {
  let { first } = live;
  const files = [{ name: live.path, bytes: live.bytes }];
  for (const rolled of position < first ? (await listRolled(live.path)).reverse() : []) {
    if (rolled.last !== first - 1 || rolled.last < position) continue;
    files.unshift({ name: rolled.path, bytes: readPacked(rolled.path) });
    first = rolled.first;
  }
  const notes = (kind: string): ByteStream[] =>
    files.map(({ name }) => readNotesFile(join(`${unpackedName(name)}.recorder`, `${kind}.jsonl`)));
  return { first, files, actions: notes('actions'), reasoning: notes('reasoning') };
}

export async function* readRange(path: string, start = 0, end = Infinity): AsyncGenerator<Uint8Array> {
  if (start < end) yield* (await open(path)).createReadStream({ start, end: end - 1 });
}

/** Reads a file of notes, which is empty if it is missing. */
export async function* readNotesFile(path: string): AsyncGenerator<Uint8Array> {
  try {
    yield* readPacked(path);
  } catch (error) {
    if (!isMissing(error)) throw error;
  }
}

/** Reads a file, or else its gzipped copy. While both exist, the copy may be unfinished. */
async function* readPacked(path: string): AsyncGenerator<Uint8Array> {
  try {
    yield* readRange(path);
    return;
  } catch (error) {
    if (!isMissing(error)) throw error;
  }
  try {
    // `pipeline` passes an error of either stream on to the last, so its callback has nothing to do.
    yield* pipeline(readRange(`${path}.gz`), createGunzip(), () => undefined);
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).code?.startsWith('Z_')) throw cause;
    throw new AnchorlogError('unreadable', `${path}.gz is not a whole gzip file: ${messageOf(cause)}`, { cause });
  }
}
