import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { pipeline, type Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { constants, createGunzip, gunzipSync } from 'node:zlib';
import type { Folder } from '../../proofs/audit.js';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';
import type { ChainInput } from '../../proofs/verify.js';
import { fileError } from '../service/files.js';
import { wrongCall } from './options.js';
import { readingBar } from '../service/progress.js';

// The files that an auditor hands over. Each is opened when its turn comes, after the witnesses were asked.

const CHUNK_BYTES = 256 * 1024;
const STANDARD_INPUT = '-';

/** Unpacked, if the name ends in .gz. `onRead` is told of bytes as they are on disk. */
export async function* readInput(path: string, onRead?: (bytes: number) => void): AsyncGenerator<Uint8Array> {
  const file = path === STANDARD_INPUT ? process.stdin : readStored(path);
  const gunzip = /\.gz$/i.test(path) ? createGunzip({ chunkSize: CHUNK_BYTES }) : undefined;
  // An error on either side ends the unpacked stream with it.
  const bytes: Readable = gunzip ? pipeline(file, gunzip, () => undefined) : file;
  const bytesRead = (): number => (file as { bytesRead?: number }).bytesRead ?? 0;
  let counted = 0;
  let hasBegun = false;
  try {
    for await (const chunk of bytes) {
      hasBegun = true;
      yield chunk;
      onRead?.(bytesRead() - counted);
      counted = bytesRead();
    }
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).code?.startsWith('Z_')) throw fileError('read', path, cause);
    if (!hasBegun) yield await unpackStart(path);
    throw new AnchorlogError('unreadable', `${path} is not a whole gzip file: ${messageOf(cause)}`, { cause });
  }
  // Node stops at a zero byte after a member. What follows would go unchecked, and `zcat -f` would show it as records.
  if (gunzip && gunzip.bytesWritten < Math.max(bytesRead(), await sizeOf(path))) {
    throw new AnchorlogError('unreadable', `${path} is not a whole gzip file: other bytes follow its packed data`);
  }
}

function readStored(path: string): Readable {
  return createReadStream(path, { highWaterMark: CHUNK_BYTES });
}

/** Node drops what it unpacked in the step that failed, and with it the record that says whose a damaged file is. */
async function unpackStart(path: string): Promise<Uint8Array> {
  const packed = await buffer(createReadStream(path, { end: CHUNK_BYTES })).catch((cause: unknown) => {
    throw fileError('read', path, cause);
  });
  const options = { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: CHUNK_BYTES };
  let start = new Uint8Array();
  for (let [good, bad] = [0, packed.length + 1]; bad - good > 1;) {
    const middle = (good + bad) >> 1;
    try {
      start = gunzipSync(packed.subarray(0, middle), options);
      good = middle;
    } catch {
      bad = middle;
    }
  }
  return start;
}

async function sizeOf(path: string): Promise<number> {
  if (path === STANDARD_INPUT) return 0;
  const stats = await stat(path).catch((cause: unknown) => {
    throw fileError('read', path, cause);
  });
  if (stats.isDirectory()) throw wrongCall(`${path} is a folder, not a file of records; "anchorlog audit" takes one`);
  return stats.size;
}

/** The files as one chain, with a progress bar if they are long. */
export async function withChain<T>(paths: readonly string[], action: (input: ChainInput) => Promise<T>): Promise<T> {
  if (paths.filter((path) => path === STANDARD_INPUT).length > 1)
    throw wrongCall('standard input can be read only once');
  const bar = readingBar((await Promise.all(paths.map(sizeOf))).reduce((total, size) => total + size, 0));
  const files = await Promise.all(
    paths.map(async (name) => ({
      name,
      bytes: readInput(name, (count) => bar?.increment(count)),
      // A pipe cannot be read a second time.
      stored: name !== STANDARD_INPUT && (await stat(name)).isFile() ? () => readStored(name) : undefined,
    })),
  );
  return action(files.length === 1 ? files[0]! : { files }).finally(() => bar?.stop());
}

/** Every file in a folder and below it. A link to a folder is not followed: it could lead round, or to another export. */
export async function listFolder(folder: string): Promise<Folder> {
  const files: Folder['files'][number][] = [];
  const unlisted: { file: string; error: unknown }[] = [];

  async function enter(prefix: string): Promise<void> {
    const entries = await readdir(resolve(folder, prefix), { withFileTypes: true });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = prefix + entry.name;
      const place = resolve(folder, path);
      try {
        const kind = entry.isSymbolicLink() ? await stat(place) : entry;
        if (entry.isDirectory()) await enter(`${path}/`);
        else if (kind.isFile()) files.push({ path, open: () => readInput(place), stored: () => readStored(place) });
        else if (kind.isDirectory()) unlisted.push({ file: path, error: 'it is a link to a folder' });
        else unlisted.push({ file: path, error: 'it is not a regular file' });
      } catch (cause) {
        unlisted.push({ file: path, error: fileError('read', path, cause) });
      }
    }
  }

  await enter('').catch((cause: unknown) => {
    throw fileError('read the folder', folder, cause);
  });
  return { path: folder, files, unlisted };
}
