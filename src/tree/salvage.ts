import { equalBytes, HASH_BYTES } from '../../proofs/encoding.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import type { TileSource } from '../../proofs/tlog/tile-reader.js';
import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { stripChecksum } from '../store/checked.js';
import { readNumber } from '../store/keys.js';
import { StoreUnavailable, type Store, type StoreView } from '../store/store.js';
import { AnchorRuns } from './anchor-runs.js';
import { ANCHOR, arrivalKind, arrivalTime } from './arrivals.js';
import type { Layout } from './layout.js';
import type { Leaf } from './leaf.js';
import { storedLeaves } from './right-edge.js';

/** Reads the leaves of a tree that may be damaged, and so cannot be opened. */
export class SalvagedLeaves {
  /**
   * The index of the first leaf that does not match its stored hash. Only the root can tell which of the two is wrong.
   */
  suspect: number | undefined;
  /** The index of the first leaf that was taken from the spare copy because ours was different or missing. */
  replaced: number | undefined;

  readonly #store: Store;
  readonly #layout: Layout;
  readonly #storedSize: number;
  readonly #spare: TileSource | undefined;

  /** @param spare another copy of the log, for leaves that look damaged here. */
  constructor(store: Store, layout: Layout, storedSize: number, spare?: TileSource) {
    this.#store = store;
    this.#layout = layout;
    this.#storedSize = storedSize;
    this.#spare = spare;
  }

  /** Returns the first `width` leaves of a bundle, or as many of them as can be found. */
  async bundle(index: number, width: number): Promise<Uint8Array[]> {
    const start = index * TILE_WIDTH;
    const isFull = start + TILE_WIDTH <= this.#storedSize;
    const own = (
      isFull ? storedLeaves(await this.#get(this.#layout.bundle(index))) : await this.#readTail(width)
    ).slice(0, width);
    const hashes = isFull ? await this.#get(this.#layout.tile(0, index)) : undefined;
    const hashAt = (slot: number): Uint8Array => hashes!.subarray(slot * HASH_BYTES, (slot + 1) * HASH_BYTES);
    const differing = hashes ? own.findIndex((leaf, slot) => !equalBytes(leafHash(leaf), hashAt(slot))) : -1;
    if (hashes && differing < 0 && own.length === width) return own;

    const spare = storedLeaves(await this.#spare?.tile({ level: 'entries', index, width }).catch(ignoreMissingTile));
    if (spare.length !== width) {
      if (differing >= 0) this.suspect ??= start + differing;
      return own;
    }
    const firstReplaced = spare.findIndex((leaf, slot) => !own[slot] || !equalBytes(leaf, own[slot]));
    if (firstReplaced >= 0) this.replaced ??= start + firstReplaced;
    return spare;
  }

  async #readTail(width: number): Promise<Uint8Array[]> {
    const leaves: Uint8Array[] = [];
    while (leaves.length < width) {
      const segment = storedLeaves(await this.#get(this.#layout.tail(leaves.length)));
      if (segment.length === 0) break;
      leaves.push(...segment);
    }
    return leaves;
  }

  /** Reads a key, and treats an unreadable block of the store as missing. */
  #get(key: Buffer): Promise<Buffer | undefined> {
    return this.#store.get(key).catch(rethrowIfUnavailable);
  }
}

/** A view of a store on which damage is an error, and does not halt it. */
export function withoutHalting(store: Store): StoreView {
  return {
    get: (key) => store.get(key),
    getMany: (keys) => store.getMany(keys),
    scan: (range) => store.scan(range),
    halt: () => undefined,
  };
}

/**
 * Returns the stored time of each anchor among these leaves, where one can be read: from its bundle's arrivals, from its
 * row of version 1, or from its chain's runs.
 * @param first the index of the first of the leaves, which starts a bundle.
 */
export async function salvagedTimes(
  store: Store,
  layout: Layout,
  first: number,
  leaves: readonly Leaf[],
): Promise<(number | undefined)[]> {
  const read = async (keys: Buffer[]): Promise<(Buffer | undefined)[]> =>
    ((await store.getMany(keys).catch(rethrowIfUnavailable)) ?? []).map(
      (one, at) => one && stripChecksum(keys[at]!, one),
    );
  const bundles = Math.ceil(leaves.length / TILE_WIDTH);
  const allArrivals = await read(Array.from({ length: bundles }, (_, at) => layout.arrivals(first / TILE_WIDTH + at)));
  const times = leaves.map((_, at) => {
    const [arrivals, slot] = [allArrivals[Math.floor(at / TILE_WIDTH)], at % TILE_WIDTH];
    return arrivals && arrivalKind(arrivals, slot) === ANCHOR ? arrivalTime(arrivals, slot) : undefined;
  });

  const missing = [...leaves.keys()].filter((at) => leaves[at]!.anchor && times[at] === undefined);
  const rows = await read(missing.map((at) => layout.version1Rows(leaves[at]!.hash, leaves[at]!.anchor)[1]!));
  const runs = new AnchorRuns(withoutHalting(store), layout);
  for (const [slot, at] of missing.entries()) {
    const [row, { tag, length }] = [rows[slot], leaves[at]!.anchor!];
    times[at] = row ? readNumber(row, 8) : (await runs.at(tag, length).catch(rethrowIfUnavailable))?.time;
  }
  return times;
}

/** A `catch` handler that treats a failed read as a missing value, unless the database is only unavailable for now. */
export function rethrowIfUnavailable(error: unknown): undefined {
  if (error instanceof StoreUnavailable) throw error;
}

/** A `catch` handler for a tile that the spare copy lacks or cannot serve intact. */
function ignoreMissingTile(error: Error & { code?: string }): undefined {
  if (error.code !== 'no-file' && error.code !== 'malformed') throw error;
}
