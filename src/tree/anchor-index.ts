import { LRUCache } from 'lru-cache';
import { findBrokenRule, viewAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { HASH_BYTES } from '../../proofs/encoding.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { fromByteString, pack, readNumber, sortRoughlyByKey, toByteString } from '../store/keys.js';
import type { Leaf } from './leaf.js';
import { nextMonotonicSince, OrderedIndex, type TimedRow } from './ordered-index.js';
import { leafHashString } from './string-hash.js';

/**
 * How many chains' latest rows are cached. It is passed as `maxSize` because a cache with `max` allocates its memory up
 * front, and a witness has many trees.
 */
const RECENT_CHAINS = 16_384;
/** A stored row is four numbers of eight bytes each, followed by the leaf. */
const LEAF_OFFSET = 32;

/** An anchor in the tree. Its position among its chain's rows is the chain length that it anchors. */
export interface AnchorRow extends HashedAnchor, TimedRow {
  leaf: Uint8Array;
  /** When this server received the chain's first anchor, in Unix seconds. */
  firstTime: number;
}

/**
 * A stored row followed by its leaf's hash, as a byte string. The write path uses this form because a string is a
 * single object and, unlike a small Buffer, does not keep a whole buffer pool alive.
 */
export type PackedRow = string & { readonly isRow: true };

/** Builds the row of a chain's next anchor. `latest` is the row of its previous one, if any. */
export function nextPackedRow(
  latest: AnchorRow | undefined,
  { bytes, hash }: Leaf,
  length: number,
  index: number,
  time: number,
): PackedRow {
  return toByteString(
    pack(index, time, latest?.firstTime ?? time, nextMonotonicSince(latest, length, time), bytes, hash),
  ) as PackedRow;
}

export function storedRow(packed: PackedRow): Buffer {
  return fromByteString(packed.slice(0, -HASH_BYTES));
}

export function unpackRow(packed: PackedRow): AnchorRow {
  const bytes = fromByteString(packed);
  return decodeRow(bytes, bytes.subarray(LEAF_OFFSET, -HASH_BYTES), bytes.subarray(-HASH_BYTES));
}

/** Reads only the leaf's index, which costs far less than `unpackRow`. */
export function packedRowIndex(packed: PackedRow): number {
  let index = 0;
  for (let at = 0; at < 8; at++) index = index * 256 + packed.charCodeAt(at);
  return index;
}

function decodeRow(value: Buffer, leaf: Uint8Array, hash: Uint8Array): AnchorRow {
  return {
    anchor: viewAnchor(leaf)!,
    hash,
    leaf,
    index: readNumber(value, 0),
    time: readNumber(value, 8),
    firstTime: readNumber(value, 16),
    monotonicSince: readNumber(value, 24),
  };
}

/**
 * The index of each chain's anchors, by tag and length. A lost row would make a status false, so the server halts if the
 * latest row is not the last, or if a row is missing where a search ends.
 */
export class AnchorIndex extends OrderedIndex<AnchorRow> {
  /** The latest row of each chain that was anchored recently, by tag. */
  readonly #recent = new LRUCache<string, PackedRow>({ maxSize: RECENT_CHAINS, sizeCalculation: () => 1 });

  /** Returns each chain's latest row, for a batch to build on. */
  async latestToExtend(tags: readonly string[]): Promise<(PackedRow | undefined)[]> {
    const rows = tags.map((tag) => this.#recent.peek(tag));
    const uncached = [...tags.keys()].filter((slot) => !rows[slot]);
    const slots = sortRoughlyByKey(uncached, (slot) => tags[slot]!, TENANT_TAG_BYTES);
    const values = await this.checkedValues(slots.map((slot) => this.layout.latestAnchor(tags[slot]!)));
    values.forEach((value, at) => {
      if (value) rows[slots[at]!] = toByteString(pack(value, leafHashString(value.subarray(LEAF_OFFSET)))) as PackedRow;
    });
    return rows;
  }

  /** Empties the cache of latest rows. Call it when another process has added to the tree. */
  clearCache(): void {
    this.#recent.clear();
  }

  /** Caches a chain's latest row. The row must be committed already. */
  cacheLatest(tag: string, row: PackedRow): void {
    this.#recent.set(tag, row);
  }

  /**
   * Returns each chain's latest anchor among the first `size` leaves. Every chain must have one there. One read serves
   * them all, except for chains that have been anchored again since, which need a search.
   */
  async latestOfKnown(tags: readonly Uint8Array[], size: number): Promise<AnchorRow[]> {
    const rows: AnchorRow[] = [];
    for (const [slot, stored] of (await this.latestOf(tags)).entries()) {
      const row = stored && stored.index < size ? stored : await this.latest(tags[slot]!, size);
      if (!row) throw this.haltForMissingRow();
      rows.push(row);
    }
    return rows;
  }

  async at(tag: Uint8Array, length: number): Promise<AnchorRow | undefined> {
    return (await this.getMany([this.rowKey(tag, length)]))[0];
  }

  /** Returns up to `limit` anchors of lengths above `after` among the first `size` leaves, oldest first. */
  async history(tag: Uint8Array, after: number, size: number, limit: number): Promise<AnchorRow[]> {
    return (await this.rowsAfter(tag, after, limit)).filter(({ index }) => index < size);
  }

  /**
   * Like `history`, for a page that the server will sign. A reader cannot tell that a signed page skips an anchor. So
   * this checks that the rows link to each other and to the row before them, and that a short page ends at the chain's
   * latest anchor.
   * @throws `damaged`, and halts the store.
   */
  async linkedHistory(tag: Uint8Array, after: number, size: number, limit: number): Promise<AnchorRow[]> {
    const latest = await this.latest(tag, size);
    if (!latest || latest.anchor.length <= after) return [];
    const [before, rows] = await Promise.all([this.rowBefore(tag, after + 1), this.history(tag, after, size, limit)]);
    const isLinked = rows.every((row, slot) => this.follows(rows[slot - 1] ?? before, row));
    const isComplete = rows.length === limit || rows.at(-1)?.index === latest.index;
    if (!isLinked || !isComplete) throw this.haltForMissingRow();
    return rows;
  }

  protected rowKey(tag: Uint8Array, length: number): Buffer {
    return this.layout.anchor(tag, length);
  }

  protected latestKey(tag: Uint8Array): Buffer {
    return this.layout.latestAnchor(tag);
  }

  protected positionOf({ anchor }: AnchorRow): number {
    return anchor.length;
  }

  protected follows(before: AnchorRow | undefined, { anchor }: AnchorRow): boolean {
    return findBrokenRule(before, anchor) === undefined;
  }

  protected decode(value: Buffer): AnchorRow {
    const leaf = value.subarray(LEAF_OFFSET);
    return decodeRow(value, leaf, leafHash(leaf));
  }
}
