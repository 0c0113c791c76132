import { HASH_BYTES } from '../../proofs/encoding.js';
import { parseCheckpoint } from '../../proofs/tlog/checkpoint.js';
import type { TileSource } from '../../proofs/tlog/tile-reader.js';
import {
  decodeBundle,
  encodeBundle,
  hashesAtLevel,
  isTileInTree,
  TILE_WIDTH,
  type TileId,
} from '../../proofs/tlog/tiles.js';
import { HttpError } from './http.js';

// A bucket, or any server of plain files, has a log's checkpoint and tiles and none of its other routes.

const LOOK_EVERY_MS = 500;
/** With these, a log or a witness says that it has looked. */
const OUR_CODES = ['not-found', 'unknown-log', 'no-checkpoint', 'checkpoints-only', 'opaque-log'];

/** Such a server says 403 or 404 of a file that it lacks. */
export function lacksFile(error: unknown): boolean {
  return error instanceof HttpError && [403, 404].includes(error.status) && !OUR_CODES.includes(error.code);
}

/**
 * A bucket has partial tiles only for the checkpoints that were copied to it, and trails the witnesses. This cuts a
 * tile that it lacks from the one under its own checkpoint, for which it waits up to `patienceMs` in all.
 */
export function tilesOfAnySize(files: TileSource & { checkpoint(): Promise<string> }, patienceMs: number): TileSource {
  let deadline: number | undefined;

  async function sizeWith(tile: TileId): Promise<number | undefined> {
    for (;;) {
      const { size } = parseCheckpoint(await files.checkpoint());
      if (isTileInTree(tile, size)) return size;
      deadline ??= Date.now() + patienceMs;
      if (Date.now() >= deadline) return undefined;
      await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY_MS));
    }
  }

  return {
    async tile(tile) {
      try {
        return await files.tile(tile);
      } catch (error) {
        const size = lacksFile(error) ? await sizeWith(tile).catch(() => undefined) : undefined;
        if (size === undefined) throw error;
        const { level, index, width } = tile;
        const served = Math.min(TILE_WIDTH, hashesAtLevel(level === 'entries' ? 0 : level, size) - index * TILE_WIDTH);
        const bytes = await files.tile({ level, index, width: served });
        return level === 'entries' ? firstEntries(bytes, width) : bytes.subarray(0, width * HASH_BYTES);
      }
    },
  };
}

function firstEntries(bundle: Uint8Array, count: number): Uint8Array {
  const leaves: Uint8Array[] = [];
  for (const leaf of decodeBundle(bundle)) if (leaves.push(leaf) === count) break;
  return encodeBundle(leaves);
}
