import { HASH_BYTES } from '../encoding.js';
import { malformed } from '../errors.js';
import { rootOf } from '../merkle/hash.js';
import type { NodeReader } from '../merkle/prove.js';
import { formatTilePath, hashesAtLevel, TILE_HEIGHT, TILE_WIDTH, type TileId } from './tiles.js';

// Reads another server's tiles. Nothing here is checked against a root: whoever uses a hash must do that.

const MAX_CACHED_TILES = 64;

export interface TileSource {
  tile(tile: TileId): Promise<Uint8Array>;
}

/** A place to keep a log's entry bundles, by their index. It may lose or change any of them. */
export interface LeafCache {
  get(index: number): Uint8Array | undefined;
  set(index: number, bundle: Uint8Array): void;
}

/** Reads the hashes that a tree of `size` leaves has in one tile. @throws `malformed`, or what the source throws. */
export async function readTile(source: TileSource, level: number, index: number, size: number): Promise<Uint8Array[]> {
  const width = Math.min(TILE_WIDTH, hashesAtLevel(level, size) - index * TILE_WIDTH);
  const fetch = async (tile: TileId): Promise<Uint8Array> => {
    const bytes = await source.tile(tile);
    if (bytes.length === tile.width * HASH_BYTES) return bytes;
    throw malformed(`${formatTilePath(tile)} has ${bytes.length} bytes, not ${tile.width * HASH_BYTES}`);
  };
  // A log may drop a partial tile once it has the full one.
  const bytes = await fetch({ level, index, width }).catch((error: unknown) => {
    if (width === TILE_WIDTH) throw error;
    return fetch({ level, index, width: TILE_WIDTH }).catch(() => Promise.reject(error as Error));
  });
  return Array.from({ length: width }, (_, slot) => bytes.subarray(slot * HASH_BYTES, (slot + 1) * HASH_BYTES));
}

/** Reads the nodes of a tree of `size` leaves from its tiles, for building proofs. */
export function tileNodeReader(source: TileSource, size: number): NodeReader {
  const tiles = new Map<string, Uint8Array[]>();
  return async (height, index) => {
    const level = Math.floor(height / TILE_HEIGHT);
    const span = 2 ** (height % TILE_HEIGHT);
    const tileIndex = Math.floor((index * span) / TILE_WIDTH);
    const first = (index * span) % TILE_WIDTH;
    const key = `${level}/${tileIndex}`;
    const hashes = tiles.get(key) ?? (await readTile(source, level, tileIndex, size));
    if (tiles.size >= MAX_CACHED_TILES) tiles.clear();
    tiles.set(key, hashes);
    return rootOf(hashes.slice(first, first + span));
  };
}
