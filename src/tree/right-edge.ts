import { HASH_BYTES } from '../../proofs/encoding.js';
import { joinSubtrees, leafHash } from '../../proofs/merkle/hash.js';
import { perfectSubtrees } from '../../proofs/merkle/ranges.js';
import { decodeBundle, encodeBundle } from '../../proofs/tlog/entry-bundle.js';
import { hashesAtLevel, TILE_HEIGHT, TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { toByteString } from '../store/keys.js';
import { haltAsDamaged, type StoreView, type Write } from '../store/store.js';
import { HashTile } from './hash-tile.js';
import type { Layout } from './layout.js';

/** Finds the tile that holds a node of the tree, and the node's row and column within that tile. */
export function locateNode(
  height: number,
  index: number,
): { level: number; tileIndex: number; row: number; column: number } {
  const row = height % TILE_HEIGHT;
  const perTile = TILE_WIDTH >> row;
  return { level: (height - row) / TILE_HEIGHT, tileIndex: Math.floor(index / perTile), row, column: index % perTile };
}

/** Decodes a stored bundle. A missing or truncated one gives no leaves, which the caller detects as too few. */
export function storedLeaves(bundle: Uint8Array | undefined): Uint8Array[] {
  try {
    return [...decodeBundle(bundle ?? new Uint8Array())];
  } catch {
    return [];
  }
}

/** Extracts one leaf from a stored bundle without checking it. The caller must compare it with its hash. */
export function storedLeaf(bundle: Uint8Array, slot: number): Uint8Array {
  const endOf = (start: number): number => start + 2 + (bundle[start] ?? 0) * 256 + (bundle[start + 1] ?? 0);
  let start = 0;
  for (let before = 0; before < slot; before++) start = endOf(start);
  return bundle.subarray(start + 2, endOf(start));
}

/** A tree's right edge: the unfinished tile at each level and the unfinished bundle. Appending needs nothing else. */
export class RightEdge {
  size = 0;
  tiles: HashTile[] = [];
  leaves: Uint8Array[] = [];
  /** The bundles and tiles that have become full since this edge was cloned. */
  readonly fullBundles: { index: number; bundle: Uint8Array }[] = [];
  readonly fullTiles: { level: number; index: number; tile: HashTile }[] = [];
  /**
   * How many of the lowest levels have tiles that belong to this edge. Higher tiles are shared with the edge that it
   * was cloned from, and are copied on first write, since most batches change only level 0.
   */
  #ownLevels = 0;

  /**
   * Loads the edge of a tree of `size` leaves. The level 0 tile is computed from the leaves, so the caller's check of
   * the root covers both.
   * @param earlier an earlier edge of the same tree, whose leaves need not be read again.
   */
  static async load(store: StoreView, layout: Layout, size: number, earlier?: RightEdge): Promise<RightEdge> {
    const edge = new RightEdge();
    edge.size = size;
    if (earlier && hashesAtLevel(1, earlier.size) === hashesAtLevel(1, size)) edge.leaves = [...earlier.leaves];
    while (edge.leaves.length < size % TILE_WIDTH) {
      const segment = storedLeaves(await store.get(layout.tail(edge.leaves.length)));
      if (segment.length === 0) throw haltAsDamaged(store, 'some of the newest leaves are missing');
      edge.leaves.push(...segment);
    }
    if (edge.leaves.length > size % TILE_WIDTH) throw haltAsDamaged(store, 'it has more leaves than its size');
    edge.tiles.push(HashTile.from(Buffer.concat(edge.leaves.map(leafHash))));

    for (let level = 1; hashesAtLevel(level, size) > 0; level++) {
      const width = hashesAtLevel(level, size) % TILE_WIDTH;
      const hashes = width > 0 ? await store.get(layout.tile(level, hashesAtLevel(level + 1, size))) : Buffer.of();
      if (hashes?.length !== width * HASH_BYTES)
        throw haltAsDamaged(store, `the last tile of level ${level} is not whole`);
      edge.tiles.push(HashTile.from(hashes));
    }
    return edge;
  }

  /** Copies the edge. The two share their tiles, so the original must not be appended to afterwards. */
  clone(): RightEdge {
    const edge = new RightEdge();
    edge.size = this.size;
    edge.tiles = [...this.tiles];
    edge.leaves = [...this.leaves];
    return edge;
  }

  root(): Uint8Array {
    const subtrees = perfectSubtrees({ start: 0, end: this.size }).map(({ height, index }) => {
      const { level, row, column } = locateNode(height, index);
      return this.tiles[level]!.node(row, column);
    });
    return Uint8Array.from(joinSubtrees(subtrees));
  }

  /**
   * Appends a leaf with its hash, which is a byte string. When a tile fills, its root is appended to the level above.
   */
  append(leaf: Uint8Array, hash: string): void {
    this.size++;
    if (this.leaves.push(leaf) === TILE_WIDTH) {
      this.fullBundles.push({ index: this.size / TILE_WIDTH - 1, bundle: encodeBundle(this.leaves) });
      this.leaves = [];
    }
    for (let level = 0, node = hash; ; level++) {
      if (level === this.#ownLevels) this.tiles[this.#ownLevels++] = this.tiles[level]?.clone() ?? new HashTile();
      const tile = this.tiles[level]!;
      tile.push(node);
      if (tile.width < TILE_WIDTH) return;
      this.fullTiles.push({ level, index: hashesAtLevel(level + 1, this.size) - 1, tile });
      this.tiles[level] = new HashTile();
      node = toByteString(tile.root());
    }
  }

  /**
   * The writes that bring a store from size `from` to this edge: the bundles and tiles that became full, the new leaves
   * of the unfinished bundle, and the unfinished tiles that changed. The one at level 0 is never stored.
   */
  writesSince(from: number, layout: Layout): Write[] {
    const writes: Write[] = [
      ...this.fullBundles.map(({ index, bundle }) => ({ key: layout.bundle(index), value: bundle })),
      ...this.fullTiles.map(({ level, index, tile }) => ({ key: layout.tile(level, index), value: tile.hashes() })),
    ];
    const offset = Math.max(0, this.leaves.length - (this.size - from));
    if (offset < this.leaves.length) {
      writes.push({ key: layout.tail(offset), value: encodeBundle(this.leaves.slice(offset)) });
    }
    for (const [level, tile] of this.tiles.entries()) {
      if (level === 0 || tile.width === 0 || hashesAtLevel(level, from) === hashesAtLevel(level, this.size)) continue;
      writes.push({ key: layout.tile(level, hashesAtLevel(level + 1, this.size)), value: tile.hashes() });
    }
    return writes;
  }
}
