import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream';
import { constants, createGunzip, type Gunzip } from 'node:zlib';
import { BYTES } from '../src/service/http/app.js';
import { badRequest, Problem } from '../src/service/http/problem.js';
import type { Intake } from './intake.js';
import { UploadReader } from './upload-reader.js';

/** Room for the largest package however well it compresses, so that an honest upload always gets somewhere. */
const ANY_RATIO_BYTES = 17 * 1024 * 1024;

export interface UploadBounds {
  intake: Intake;
  gzipRatio: number;
  refused: (reason: string) => void;
}

/** Gzip that expands too far ends there, like an upload that was interrupted. */
export async function withUpload<T>(
  request: IncomingMessage,
  { intake, gzipRatio, refused }: UploadBounds,
  read: (reader: UploadReader) => Promise<T>,
): Promise<T> {
  const type = request.headers['content-type']?.split(';')[0]!.trim().toLowerCase() ?? BYTES;
  const encoding = request.headers['content-encoding']?.toLowerCase() ?? 'identity';
  if (type !== BYTES) throw badRequest(`the Content-Type is not ${BYTES}`);
  if (encoding !== 'identity' && encoding !== 'gzip') throw new Problem(415, 'bad-encoding', 'only gzip is understood');

  const gunzip = encoding === 'gzip' ? inflating(request) : undefined;
  const chunks = (gunzip ?? request).iterator({ destroyOnReturn: !!gunzip }) as AsyncIterator<Uint8Array, undefined>;
  let taken = 0;
  async function next(count: (chunk: Uint8Array) => boolean): Promise<IteratorResult<Uint8Array>> {
    const chunk = await chunks.next();
    if (chunk.done) return chunk;
    taken += chunk.value.length;
    if (gunzip && taken > ANY_RATIO_BYTES + gzipRatio * gunzip.bytesWritten) {
      refused('gzip-expansion');
      return { done: true, value: undefined };
    }
    return count(chunk.value) ? chunk : { done: true, value: undefined };
  }
  try {
    return await intake.admit(request, (count) => read(new UploadReader({ next: () => next(count) })));
  } finally {
    // We may answer before the body has ended. The rest is dropped, or the sender would never get to read the answer.
    request.unpipe();
    await chunks.return?.();
    request.resume();
  }
}

function inflating(request: IncomingMessage): Gunzip {
  // With this flush, gzip that was cut off gives what it holds rather than an error.
  const gunzip = createGunzip({ finishFlush: constants.Z_SYNC_FLUSH }).on('error', () => undefined);
  finished(request, (error) => error && gunzip.end());
  return request.pipe(gunzip);
}
