import { join } from 'node:path';
import { Readable } from 'node:stream';
import getRawBody from 'raw-body';
import { parseUtf8 } from '../../proofs/encoding.js';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';
import { originHash } from '../../proofs/tlog/checkpoint.js';
import type { TileSource } from '../../proofs/tlog/tile-reader.js';
import { formatTilePath, MAX_LEAF_BYTES, TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { prefixUrl } from '../../proofs/url.js';
import { readSmallFile } from './files.js';

const MAX_BUNDLE_BYTES = TILE_WIDTH * (2 + MAX_LEAF_BYTES);
const TIMEOUT_MS = 60_000;

/** A tlog-tiles log. What it does not have is a `no-file` error. */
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

export function logAtUrl(url: string): PublishedLog {
  const prefix = prefixUrl(url);
  return publishedLog(async (path) => {
    const target = new URL(path, prefix);
    let status: number;
    try {
      const response = await fetch(target, { redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) });
      status = response.status;
      if (status === 200) return await getRawBody(Readable.fromWeb(response.body!), { limit: MAX_BUNDLE_BYTES });
      await response.body?.cancel();
    } catch (cause) {
      const why = messageOf((cause as Error).cause ?? cause);
      throw new AnchorlogError('unreachable', `cannot read ${target.href} (${why})`, { cause });
    }
    throw new AnchorlogError(status === 404 ? 'no-file' : 'unreachable', `${target.href} answered ${status}`);
  });
}

/** A log's URL, a mirror's, or a mirror's for this log all lead to the same tiles. */
export async function findCopy(url: string, origin: string): Promise<PublishedLog> {
  const atMirror = logAtUrl(new URL(`${originHash(origin)}/`, prefixUrl(url)).href);
  return atMirror.checkpoint().then(
    () => atMirror,
    async (error: AnchorlogError) => {
      if (error.code !== 'no-file') throw error;
      await logAtUrl(url)
        .checkpoint()
        .catch(() => {
          throw new AnchorlogError('no-file', `${url} has no checkpoint of ${origin}`);
        });
      return logAtUrl(url);
    },
  );
}
