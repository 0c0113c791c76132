import { describeFileStart, GZIP } from '../../proofs/file-kind.js';
import type { ByteStream } from '../../proofs/profiles/profile.js';
import { Cursor } from './stored-file.js';

export const NAMED_GZIP = /\.gz$/i;

/** Unpacks a stream if it is gzip, or if its name says so. @throws `unreadable` */
export async function* unpackGzip(bytes: ByteStream, name: string): AsyncGenerator<Uint8Array> {
  const cursor = new Cursor(bytes);
  try {
    const { start, whole } = await cursor.peek(2);
    const isGzip = NAMED_GZIP.test(name) || describeFileStart(start) === GZIP;
    // Import this only when needed, because most files are not packed.
    yield* isGzip ? (await import('./inflate.js')).gunzip(whole, name) : whole;
  } finally {
    await cursor.close();
  }
}
