import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { constants, createGunzip, gunzipSync } from 'node:zlib';
import { AnchorlogError, messageOf, wrongCall } from '../../proofs/errors.js';
import { fileError } from './files.js';

// Reads the chain files that are to be checked. Each is opened only when its first bytes are needed, which is after the
// witnesses were asked.

const CHUNK_BYTES = 256 * 1024;
export const STANDARD_INPUT = '-';

/**
 * Yields the bytes of a file, or of standard input for "-". A file whose name ends in .gz is decompressed.
 * @param onRead gets the number of bytes that were read from disk since its last call, for a progress bar.
 */
export async function* readInput(path: string, onRead?: (bytes: number) => void): AsyncGenerator<Uint8Array> {
  const file = path === STANDARD_INPUT ? process.stdin : readRawFile(path);
  const gunzip = /\.gz$/i.test(path) ? createGunzip({ chunkSize: CHUNK_BYTES }) : undefined;
  // `pipeline` passes an error of either stream on to the decompressed stream, so its callback has nothing to do.
  const bytes: Readable = gunzip ? pipeline(file, gunzip, () => undefined) : file;
  const bytesRead = (): number => (file as { bytesRead?: number }).bytesRead ?? 0;
  let reportedBytes = 0;
  let hasYielded = false;
  try {
    for await (const chunk of bytes) {
      hasYielded = true;
      yield chunk;
      onRead?.(bytesRead() - reportedBytes);
      reportedBytes = bytesRead();
    }
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).code?.startsWith('Z_')) throw fileError('read', path, cause);
    if (!hasYielded) yield await salvageGzipStart(path);
    throw new AnchorlogError('unreadable', `${path} is not a whole gzip file: ${messageOf(cause)}`, { cause });
  }
  // Node stops decompressing at a zero byte after a gzip member. Refuse such a file, because what follows would go
  // unchecked, although `zcat -f` would show it as records.
  if (gunzip && gunzip.bytesWritten < Math.max(bytesRead(), await inputSize(path))) {
    throw new AnchorlogError('unreadable', `${path} is not a whole gzip file: other bytes follow its packed data`);
  }
}

/** Streams a file as it is on disk, without decompressing it. */
export function readRawFile(path: string): Readable {
  return createReadStream(path, { highWaterMark: CHUNK_BYTES });
}

/**
 * Decompresses as much as possible of the start of a damaged gzip file, by a binary search for the longest prefix that
 * works. Node drops the output of the step that failed, and with it the first record, which says which chain the file
 * belongs to.
 */
async function salvageGzipStart(path: string): Promise<Uint8Array> {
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

/** Returns a file's size on disk, or 0 for standard input. @throws if it is missing or is a folder. */
export async function inputSize(path: string): Promise<number> {
  if (path === STANDARD_INPUT) return 0;
  const stats = await stat(path).catch((cause: unknown) => {
    throw fileError('read', path, cause);
  });
  if (stats.isDirectory()) throw wrongCall(`${path} is a folder, not a file of records; "anchorlog audit" takes one`);
  return stats.size;
}
