import { HASH_BYTES } from '../encoding.js';
import { parseCheckpoint } from './checkpoint.js';
import { decodeBundle, encodeBundle } from './entry-bundle.js';
import type { TileSource } from './tile-reader.js';
import { hashesAtLevel, isTileInTree, TILE_WIDTH, type TileId } from './tiles.js';

const LOOK_EVERY_MS = 500;

/**
 * A bucket has partial tiles only for the checkpoints that were copied to it, and trails the witnesses. This cuts a
 * tile that it lacks from the one under its own checkpoint, for which it waits up to `patienceMs` in all.
 */
export function tilesOfAnySize(
  files: TileSource & { checkpoint(): Promise<string> },
  patienceMs: number,
  lacks: (error: unknown) => boolean,
): TileSource {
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
        const size = lacks(error) ? await sizeWith(tile).catch(() => undefined) : undefined;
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
