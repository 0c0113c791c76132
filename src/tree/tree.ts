// This folder keeps a tiled Merkle tree in a store, with its indexes of anchors and rosters. The log and mirrors both
// use it. Start with `Tree` below; pending-batch.ts appends to it, sweep.ts says when the indexes are written, and
// layout.ts lists its keys. Everything stored must follow from the leaves, their times and the salt, however they were
// split into commits, because that is how rebuild.ts checks and repairs a tree.

import { LRUCache } from 'lru-cache';
import { equalBytes, HASH_BYTES } from '../../proofs/encoding.js';
import { isSameTree, type TreeHead } from '../../proofs/merkle/check.js';
import { EMPTY_ROOT, leafHash } from '../../proofs/merkle/hash.js';
import { readSubtreeHash, type NodeReader } from '../../proofs/merkle/prove.js';
import { hashesAtLevel, TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { fromByteString, pack, readNumber } from '../store/keys.js';
import {
  haltAsDamaged,
  StoreError,
  StoreUnavailable,
  type Commit,
  type Store,
  type StoreView,
  type Write,
} from '../store/store.js';
import { AnchorIndex } from './anchor-index.js';
import { HashTile } from './hash-tile.js';
import { Indexes } from './indexes.js';
import type { Layout } from './layout.js';
import { PendingBatch } from './pending-batch.js';
import { replay } from './replay.js';
import { locateNode, RightEdge, storedLeaf, storedLeaves } from './right-edge.js';
import { RosterIndex } from './roster-index.js';
import { leafHashString } from './string-hash.js';

// All trees in the process share these caches, so they do not grow with the number of logs. Only full tiles and
// bundles are cached, since they never change.
const tileCache = new LRUCache<string, HashTile>({ max: 1024 });
const bundleCache = new LRUCache<string, Uint8Array>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: ({ length }) => length,
});
/**
 * A bundle longer than this is cached when one leaf is read from it, because rereading it for each leaf costs too much.
 */
const MAX_REREAD_BYTES = 256 * 1024;
let treesOpened = 0;

/** A process of an earlier release cannot read a tree's head that has this byte, and so cannot add to it. */
export const HEAD_VERSION = '\x02';

function encodeHead(size: number, root: Uint8Array): Buffer | undefined {
  return size > 0 ? pack(size, HEAD_VERSION, root) : undefined;
}

/**
 * Reads the stored tree's size and root.
 * @throws `damaged`
 */
export async function storedHead(store: StoreView, layout: Layout): Promise<TreeHead> {
  const head = await store.get(layout.head());
  if (!head) return { size: 0, root: EMPTY_ROOT };
  if (head.length !== 9 + HASH_BYTES) throw haltAsDamaged(store, "the tree's size and root cannot be read");
  return { size: readNumber(head, 0), root: head.subarray(9) };
}

/** Halts a store that no longer holds a tree which it once held, and returns the error for the caller to throw. */
function haltAsReplaced(store: StoreView, { size }: TreeHead): StoreError {
  const error = new StoreError('stale', `the store no longer holds the tree of ${size} leaves that it did`);
  store.halt(error);
  return error;
}

/**
 * A tiled Merkle tree on a store. The right edge is in memory, and was checked against the root when it was loaded.
 * Every tile and leaf that is read is checked against the tile above it, so damage is never served or signed.
 */
export class Tree {
  readonly store: Store;
  readonly layout: Layout;
  readonly anchors: AnchorIndex;
  readonly rosters: RosterIndex;
  readonly indexes: Indexes;
  readonly #cacheId = treesOpened++;
  #edge: RightEdge;
  #root: Uint8Array;

  private constructor(store: Store, layout: Layout, edge: RightEdge) {
    this.store = store;
    this.layout = layout;
    this.indexes = new Indexes(store, layout);
    this.anchors = new AnchorIndex(this.indexes.anchors, this);
    this.rosters = new RosterIndex(store, layout);
    this.#edge = edge;
    this.#root = edge.root();
  }

  /** @throws `damaged` */
  static async open(store: Store, layout: Layout, view: StoreView = store): Promise<Tree> {
    const stored = await Tree.openLeaves(view, layout);
    const tree = new Tree(store, layout, stored.#edge);
    (await replay(tree.indexes, stored, view, tree.size))();
    return tree;
  }

  /**
   * Opens a tree to read its leaves and tiles, and nothing else.
   * @throws `damaged`
   */
  static async openLeaves(view: StoreView, layout: Layout): Promise<Tree> {
    const head = await storedHead(view, layout);
    const tree = new Tree(view as Store, layout, await RightEdge.load(view, layout, head.size));
    if (!equalBytes(tree.root, head.root))
      throw haltAsDamaged(view, 'the newest leaves and tiles do not give its root');
    return tree;
  }

  get size(): number {
    return this.#edge.size;
  }

  get root(): Uint8Array {
    return this.#root;
  }

  /**
   * Loads the leaves that other processes have added.
   * @throws `stale` or `damaged`, and halts the store, unless the stored tree extends this one.
   */
  async catchUp(view: StoreView): Promise<void> {
    const before = { size: this.size, root: this.#root };
    const earlier = this.#edge;
    const head = await storedHead(view, this.layout);
    if (isSameTree(head, before)) return;
    let grown: Tree | undefined;
    if (head.size > before.size) {
      const load = (from?: RightEdge): Promise<Tree> =>
        RightEdge.load(view, this.layout, head.size, from).then((edge) => new Tree(view as Store, this.layout, edge));
      // Reuse the leaves that are in memory first. If the root is then wrong, reading them all tells a store that was
      // replaced from one that is damaged.
      grown = await load(earlier);
      if (!equalBytes(grown.root, head.root)) grown = await load();
      if (!equalBytes(grown.root, head.root))
        throw haltAsDamaged(view, 'the newest leaves and tiles do not give its root');
    }
    if (!grown || !(await grown.extends(before))) throw haltAsReplaced(view, before);
    if (grown.size <= this.size) return;
    const updateIndexes = await replay(this.indexes, grown, view, grown.size);
    // A commit whose answer came late has changed this tree since `grown` was checked against it, so start again.
    if (this.#edge !== earlier) return this.catchUp(view);
    updateIndexes();
    this.#edge = grown.#edge;
    this.#root = grown.#root;
  }

  /** Starts a batch on top of the present tree. `time` is when its leaves arrived, in Unix seconds. */
  beginBatch(time: number): PendingBatch {
    return new PendingBatch(this.indexes, this.rosters, this.#edge, time);
  }

  /**
   * Stores the batch and `extraWrites` in one commit, on condition that the stored tree is still the one that the batch
   * built on. The tree in memory changes only after the commit.
   */
  async commit(
    batch: PendingBatch,
    extraWrites: readonly Write[] = [],
    commit: Commit = (...args) => this.store.commit(...args),
  ): Promise<void> {
    if (batch.baseSize !== this.size) throw new StoreUnavailable('another batch was committed first');
    const key = this.layout.head();
    const root = batch.edge.root();
    const head = batch.size > 0 ? [{ key, value: encodeHead(batch.size, root) }] : [];
    const base = encodeHead(this.size, this.#root);
    await commit(await batch.writes([...extraWrites, ...head]), { key, value: base });
    // In a shared store, `catchUp` may have advanced the tree while the commit's answer was delayed, even past a
    // failover that lost the commit. So check that the tree still contains this batch.
    const committed = { size: batch.size, root };
    if (this.size !== batch.baseSize && !(await this.extends(committed))) throw haltAsReplaced(this.store, committed);
    // Cache the tiles and bundles that just became full, because witnesses and receipts ask for them next.
    for (const { level, index, tile } of batch.edge.fullTiles.splice(0))
      tileCache.set(this.#cacheKey(level, index), tile);
    for (const { index, bundle } of batch.edge.fullBundles.splice(0)) bundleCache.set(this.#cacheKey(0, index), bundle);
    if (this.size !== batch.baseSize) return;
    batch.onCommitted();
    this.#edge = batch.edge;
    this.#root = root;
  }

  /** The writes that give another store this tree's size, root and right edge. */
  edgeWrites(): Write[] {
    const head = { key: this.layout.head(), value: encodeHead(this.size, this.#root) };
    return [head, ...this.#edge.writesSince(0, this.layout)];
  }

  readonly readNode: NodeReader = async (height, index) => {
    const { level, tileIndex, row, column } = locateNode(height, index);
    return (await this.tile(level, tileIndex)).node(row, column);
  };

  rootAt(size: number): Promise<Uint8Array> {
    return readSubtreeHash(this.readNode, { start: 0, end: size });
  }

  /** Whether this tree has that root at that size, which may be its present size or an earlier one. */
  async extends({ size, root }: TreeHead): Promise<boolean> {
    return size <= this.size && equalBytes(await this.rootAt(size), root);
  }

  /**
   * Returns a tile. One that comes from the store is first checked against the tile above it, and so against the root.
   */
  async tile(level: number, index: number): Promise<HashTile> {
    if (this.#isOnEdge(level, index)) return this.#edge.tiles[level] ?? new HashTile();
    const cacheKey = this.#cacheKey(level, index);
    const cached = tileCache.get(cacheKey);
    if (cached) return cached;

    const hashes = await this.store.get(this.layout.tile(level, index));
    const tile = hashes?.length === TILE_WIDTH * HASH_BYTES ? HashTile.from(hashes) : undefined;
    const parent = await this.tile(level + 1, Math.floor(index / TILE_WIDTH));
    if (!tile || !equalBytes(tile.root(), parent.node(0, index % TILE_WIDTH))) {
      throw haltAsDamaged(this.store, `tile ${index} of level ${level} does not match the tile above it`);
    }
    tileCache.set(cacheKey, tile);
    return tile;
  }

  async bundle(index: number): Promise<readonly Uint8Array[]> {
    return this.#isOnEdge(0, index) ? this.#edge.leaves : storedLeaves(await this.fullBundle(index));
  }

  /** Returns a full bundle as tlog-tiles encodes it, checked against its tile. */
  async fullBundle(index: number): Promise<Uint8Array> {
    const cached = bundleCache.get(this.#cacheKey(0, index));
    return cached ?? this.#checkAndCacheBundle(index, await this.store.get(this.layout.bundle(index)));
  }

  async #checkAndCacheBundle(index: number, stored: Uint8Array | undefined): Promise<Uint8Array> {
    // Views of a plain array are quicker to make than those of a Buffer.
    const bundle = stored ? new Uint8Array(stored.buffer, stored.byteOffset, stored.length) : new Uint8Array();
    const leaves = storedLeaves(bundle);
    const tile = await this.tile(0, index);
    if (!fromByteString(leaves.map(leafHashString).join('')).equals(tile.hashes())) {
      throw haltAsDamaged(this.store, `the leaves from ${index * TILE_WIDTH} do not match their hashes`);
    }
    bundleCache.set(this.#cacheKey(0, index), bundle);
    return bundle;
  }

  /**
   * Returns one leaf, checked against its hash. The rest of its bundle is usually not checked, because hashing it would
   * be most of the cost of proving an old leaf.
   */
  async leaf(index: number): Promise<Uint8Array> {
    if (index >= this.size) throw new RangeError('the tree does not have that leaf yet');
    const bundleIndex = Math.floor(index / TILE_WIDTH);
    const slot = index % TILE_WIDTH;
    if (this.#isOnEdge(0, bundleIndex)) return this.#edge.leaves[slot]!;
    let bundle = bundleCache.get(this.#cacheKey(0, bundleIndex));
    if (!bundle) {
      bundle = await this.store.get(this.layout.bundle(bundleIndex));
      if (bundle && bundle.length > MAX_REREAD_BYTES) bundle = await this.#checkAndCacheBundle(bundleIndex, bundle);
    }
    const leaf = bundle && storedLeaf(bundle, slot);
    if (leaf && equalBytes(leafHash(leaf), await this.readNode(0, index))) return leaf;
    throw haltAsDamaged(this.store, `leaf ${index} does not match its hash`);
  }

  /** Returns the index of the first leaf with this hash, if it is among the first `size` leaves. */
  async indexOf(hash: Uint8Array, size: number): Promise<number | undefined> {
    const index = await this.indexes.indexOf(hash);
    if (index === undefined || index >= size) return undefined;
    await this.requireLeaf(index, hash);
    return index;
  }

  /**
   * Checks a leaf index and hash that came from one of the indexes against the tree.
   * @throws `damaged`
   */
  async requireLeaf(index: number, hash: Uint8Array): Promise<void> {
    if (index >= this.size || !equalBytes(await this.readNode(0, index), hash)) {
      throw haltAsDamaged(this.store, `an index is wrong about leaf ${index}`);
    }
  }

  #cacheKey(level: number, index: number): string {
    return `${this.#cacheId}/${level}/${index}`;
  }

  #isOnEdge(level: number, index: number): boolean {
    const edgeIndex = hashesAtLevel(level + 1, this.size);
    if (index > edgeIndex) throw new RangeError('the tree does not have that tile yet');
    return index === edgeIndex;
  }
}
