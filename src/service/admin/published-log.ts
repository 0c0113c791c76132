import { join } from 'node:path';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import getRawBody from 'raw-body';
import { parseUtf8 } from '../../../proofs/encoding.js';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { readTokenFor, type ReadTokens } from '../../../proofs/read-tokens.js';
import { tilesOfAnySize } from '../../../proofs/tlog/any-size-tiles.js';
import { originHash } from '../../../proofs/tlog/checkpoint.js';
import { MAX_LEAF_BYTES } from '../../../proofs/tlog/entry-bundle.js';
import type { TileSource } from '../../../proofs/tlog/tile-reader.js';
import { formatTilePath, TILE_WIDTH } from '../../../proofs/tlog/tiles.js';
import { describeRedirect, prefixUrl } from '../../../proofs/url.js';
import { readSmallFile } from '../../files/files.js';
import { fetch } from '../../net/fetch.js';
import { describeWait, retryAfterMs } from '../../time/retry.js';

const MAX_BUNDLE_BYTES = TILE_WIDTH * (2 + MAX_LEAF_BYTES);
const TIMEOUT_MS = 60_000;
/** How often to retry when a busy server says when to come back. */
const RETRIES = 3;

/** Reads a tlog-tiles log. A file that the log does not have is reported as a `no-file` error. */
export interface PublishedLog extends TileSource {
  checkpoint(): Promise<string>;
}

function publishedLog(read: (path: string) => Promise<Uint8Array>): PublishedLog {
  return {
    checkpoint: async () => parseUtf8(await read('checkpoint'), 'the checkpoint'),
    tile: (tile) => read(formatTilePath(tile)),
  };
}

export function logInFolder(folder: string): PublishedLog {
  return publishedLog((path) => readSmallFile(join(folder, path), MAX_BUNDLE_BYTES));
}

/**
 * Reads a log over HTTP.
 * @param absentStatuses the HTTP statuses that mean that there is no such file.
 */
export function logAtUrl(url: string, readTokens?: ReadTokens, absentStatuses = [404]): PublishedLog {
  const prefix = prefixUrl(url);
  const token = readTokenFor(readTokens, prefix);
  const headers: Record<string, string> = token === undefined ? {} : { Authorization: `Bearer ${token}` };
  return publishedLog(async (path) => {
    const target = new URL(path, prefix);
    for (let attempt = 0; ; attempt++) {
      const { status, body, waitMs, location } = await get(target, headers);
      if (body) return body;
      if (waitMs === undefined || waitMs > TIMEOUT_MS || attempt === RETRIES) {
        const hint = status === 401 ? `: --read-tokens has ${token ? 'a wrong' : 'no'} token for it` : '';
        throw new AnchorlogError(
          absentStatuses.includes(status) ? 'no-file' : 'unreachable',
          `${target.href} answered ${status}${hint}${describeRedirect(status, location)}${describeWait(waitMs)}`,
        );
      }
      await sleep(waitMs);
    }
  });
}

async function get(
  target: URL,
  headers: Record<string, string>,
): Promise<{ status: number; body?: Uint8Array; waitMs?: number; location?: string | null }> {
  try {
    const response = await fetch(target, { headers, redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) });
    const { status } = response;
    if (status === 200)
      return { status, body: await getRawBody(Readable.fromWeb(response.body!), { limit: MAX_BUNDLE_BYTES }) };
    await response.body?.cancel();
    return {
      status,
      location: response.headers.get('Location'),
      waitMs: retryAfterMs(status, response.headers.get('Retry-After')),
    };
  } catch (cause) {
    const why = messageOf((cause as Error).cause ?? cause);
    throw new AnchorlogError('unreachable', `cannot read ${target.href} (${why})`, { cause });
  }
}

const isNoFile = (error: unknown): boolean => error instanceof AnchorlogError && error.code === 'no-file';

/**
 * Finds another copy of a log's tiles. `url` may be that of the log, a mirror, a mirror's path for this log, or a
 * bucket.
 */
export async function findCopy(url: string, origin: string, readTokens?: ReadTokens): Promise<TileSource> {
  let lastError = '';
  for (const candidate of [new URL(`${originHash(origin)}/`, prefixUrl(url)).href, url]) {
    // A bucket that forbids listing answers 403 for a missing file. Reading 403 as "missing" is safe here, because a
    // file that the copy lacks is never reported as damage.
    const copy = logAtUrl(candidate, readTokens, [403, 404]);
    try {
      await copy.checkpoint();
      return tilesOfAnySize(copy, 0, isNoFile);
    } catch (error) {
      if (!isNoFile(error)) throw error;
      lastError = messageOf(error);
    }
  }
  throw new AnchorlogError('no-file', `${url} has no checkpoint of ${origin}: ${lastError}`);
}
