import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { constants, createGunzip, gunzipSync } from 'node:zlib';
import { AnchorlogError, messageOf, wrongCall } from '../../proofs/errors.js';
import { fileError } from './files.js';

// The files that an auditor hands over. Each is opened when its turn comes, after the witnesses were asked.

const CHUNK_BYTES = 256 * 1024;
export const STANDARD_INPUT = '-';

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

export function readStored(path: string): Readable {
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

export async function sizeOf(path: string): Promise<number> {
  if (path === STANDARD_INPUT) return 0;
  const stats = await stat(path).catch((cause: unknown) => {
    throw fileError('read', path, cause);
  });
  if (stats.isDirectory()) throw wrongCall(`${path} is a folder, not a file of records; "anchorlog audit" takes one`);
  return stats.size;
}
