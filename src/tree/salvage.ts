import { equalBytes, HASH_BYTES } from '../../proofs/encoding.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import type { TileSource } from '../../proofs/tlog/tile-reader.js';
import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { StoreUnavailable, type Store } from '../store/store.js';
import { storedLeaves } from './edge.js';
import type { Layout } from './layout.js';

/** Reads the leaves of a tree that may be damaged, and so cannot be opened. */
export class SalvagedLeaves {
  /** The first leaf that does not match its stored hash. Only the root can tell which of the two is wrong. */
  suspect: number | undefined;
  /** The first leaf that was taken from the spare copy in place of another, or of none. */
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

  /** The first `width` leaves of a bundle, or as many as can be had. */
  async bundle(index: number, width: number): Promise<Uint8Array[]> {
    const start = index * TILE_WIDTH;
    const isFull = start + TILE_WIDTH <= this.#storedSize;
    const own = (isFull ? storedLeaves(await this.#get(this.#layout.bundle(index))) : await this.#tail(width)).slice(
      0,
      width,
    );
    const hashes = isFull ? await this.#get(this.#layout.tile(0, index)) : undefined;
    const hashAt = (slot: number): Uint8Array => hashes!.subarray(slot * HASH_BYTES, (slot + 1) * HASH_BYTES);
    const differing = hashes ? own.findIndex((leaf, slot) => !equalBytes(leafHash(leaf), hashAt(slot))) : -1;
    if (hashes && differing < 0 && own.length === width) return own;

    const spare = storedLeaves(await this.#spare?.tile({ level: 'entries', index, width }).catch(unlessLacking));
    if (spare.length !== width) {
      if (differing >= 0) this.suspect ??= start + differing;
      return own;
    }
    const other = spare.findIndex((leaf, slot) => !own[slot] || !equalBytes(leaf, own[slot]));
    if (other >= 0) this.replaced ??= start + other;
    return spare;
  }

  async #tail(width: number): Promise<Uint8Array[]> {
    const leaves: Uint8Array[] = [];
    while (leaves.length < width) {
      const segment = storedLeaves(await this.#get(this.#layout.tail(leaves.length)));
      if (segment.length === 0) break;
      leaves.push(...segment);
    }
    return leaves;
  }

  /** A block of the store that cannot be read is as good as missing. */
  #get(key: Buffer): Promise<Buffer | undefined> {
    return this.#store.get(key).catch(unlessAway);
  }
}

/** A database that is away has not lost anything. */
export function unlessAway(error: unknown): undefined {
  if (error instanceof StoreUnavailable) throw error;
}

function unlessLacking(error: Error & { code?: string }): undefined {
  if (error.code !== 'no-file' && error.code !== 'malformed') throw error;
}
