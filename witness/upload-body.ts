import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream';
import { constants, createGunzip, type Gunzip } from 'node:zlib';
import { BYTES } from '../src/service/http/app.js';
import { badRequest, Problem } from '../src/service/http/problem.js';
import type { UploadBudget } from './upload-budget.js';
import { UploadReader } from './upload-reader.js';

/**
 * This much is accepted at any compression ratio. It fits the largest package, so an honest upload always makes
 * progress.
 */
const ANY_RATIO_BYTES = 17 * 1024 * 1024;

export interface UploadBounds {
  budget: UploadBudget;
  gzipRatio: number;
  refused: (reason: string) => void;
}

/**
 * Gives `read` a reader for the body of `add-entries`, within the limits on memory and gzip expansion. A body that
 * expands too far is treated as ending there, like an interrupted upload.
 */
export async function withUpload<T>(
  request: IncomingMessage,
  { budget, gzipRatio, refused }: UploadBounds,
  read: (reader: UploadReader) => Promise<T>,
): Promise<T> {
  const type = request.headers['content-type']?.split(';')[0]!.trim().toLowerCase() ?? BYTES;
  const encoding = request.headers['content-encoding']?.toLowerCase() ?? 'identity';
  if (type !== BYTES) throw badRequest(`the Content-Type is not ${BYTES}`);
  if (encoding !== 'identity' && encoding !== 'gzip') throw new Problem(415, 'bad-encoding', 'only gzip is understood');

  const gunzip = encoding === 'gzip' ? gunzipBody(request) : undefined;
  const chunks = (gunzip ?? request).iterator({ destroyOnReturn: !!gunzip }) as AsyncIterator<Uint8Array, undefined>;
  let bytesRead = 0;
  async function next(count: (chunk: Uint8Array) => boolean): Promise<IteratorResult<Uint8Array>> {
    const chunk = await chunks.next();
    if (chunk.done) return chunk;
    bytesRead += chunk.value.length;
    if (gunzip && bytesRead > ANY_RATIO_BYTES + gzipRatio * gunzip.bytesWritten) {
      refused('gzip-expansion');
      return { done: true, value: undefined };
    }
    return count(chunk.value) ? chunk : { done: true, value: undefined };
  }
  try {
    return await budget.admit(request, (count) => read(new UploadReader({ next: () => next(count) })));
  } finally {
    // The answer may be ready before the body has ended. Discard the rest, or the sender would never read the answer.
    request.unpipe();
    await chunks.return?.();
    request.resume();
  }
}

function gunzipBody(request: IncomingMessage): Gunzip {
  // With this flush mode, truncated gzip yields the data that it has instead of an error.
  const gunzip = createGunzip({ finishFlush: constants.Z_SYNC_FLUSH }).on('error', () => undefined);
  finished(request, (error) => error && gunzip.end());
  return request.pipe(gunzip);
}
