import { HASH_BYTES } from '../encoding.js';
import { parseCheckpoint } from './checkpoint.js';
import { firstEntries } from './entry-bundle.js';
import type { TileSource } from './tile-reader.js';
import { hashesAtLevel, isTileInTree, TILE_WIDTH, type TileId } from './tiles.js';

const POLL_INTERVAL_MS = 500;

/**
 * Wraps static tiles so that they can be read at any tree size.
 *
 * A bucket has partial tiles only for the checkpoints that were copied to it, and it lags behind the witnesses. If it
 * lacks a tile, this waits until the bucket's own checkpoint covers it, and cuts it from that checkpoint's tile.
 * @param maxWaitMs how long to wait, for all tiles together.
 * @param isNotFound whether an error means that the bucket lacks the tile.
 */
export function tilesOfAnySize(
  files: TileSource & { checkpoint(): Promise<string> },
  maxWaitMs: number,
  isNotFound: (error: unknown) => boolean,
): TileSource {
  let deadline: number | undefined;

  async function waitForTreeWith(tile: TileId): Promise<number | undefined> {
    for (;;) {
      const { size } = parseCheckpoint(await files.checkpoint());
      if (isTileInTree(tile, size)) return size;
      deadline ??= Date.now() + maxWaitMs;
      if (Date.now() >= deadline) return undefined;
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    }
  }

  return {
    async tile(tile) {
      try {
        return await files.tile(tile);
      } catch (error) {
        const size = isNotFound(error) ? await waitForTreeWith(tile).catch(() => undefined) : undefined;
        if (size === undefined) throw error;
        const { level, index, width } = tile;
        const served = Math.min(TILE_WIDTH, hashesAtLevel(level === 'entries' ? 0 : level, size) - index * TILE_WIDTH);
        const bytes = await files.tile({ level, index, width: served });
        return level === 'entries' ? firstEntries(bytes, width) : bytes.subarray(0, width * HASH_BYTES);
      }
    },
  };
}
