import { LRUCache } from 'lru-cache';
import { brokenRule, viewAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { HASH_BYTES } from '../../proofs/encoding.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { asText, bytesOf, inKeyOrder, pack, readNumber } from '../store/keys.js';
import type { Leaf } from './leaf.js';
import { Series, steadySince, type TimedRow } from './series.js';
import { leafHashText } from './text-hash.js';

/** As a size, since a cache with a `max` takes its memory at once, and a witness has many trees. */
const RECENT_CHAINS = 16_384;
/** A stored row is four numbers, and then the leaf. */
const LEAF_OFFSET = 32;

/** An anchor in the tree. Its position is its length. */
export interface AnchorRow extends HashedAnchor, TimedRow {
  leaf: Uint8Array;
  /** When the chain's first anchor was taken. */
  firstTime: number;
}

/** A row as it is stored and then its leaf's hash, as text, which is one object and holds on to no pool of buffers. */
export type RowText = string & { readonly isRow: true };

export function nextRowText(
  latest: AnchorRow | undefined,
  { bytes, hash }: Leaf,
  length: number,
  index: number,
  time: number,
): RowText {
  return asText(
    pack(index, time, latest?.firstTime ?? time, steadySince(latest, length, time), bytes, hash),
  ) as RowText;
}

export function storedRow(text: RowText): Buffer {
  return bytesOf(text.slice(0, -HASH_BYTES));
}

export function fromRowText(text: RowText): AnchorRow {
  const bytes = bytesOf(text);
  return rowIn(bytes, bytes.subarray(LEAF_OFFSET, -HASH_BYTES), bytes.subarray(-HASH_BYTES));
}

/** The leaf's index alone, which costs far less than `fromRowText`. */
export function indexInRowText(text: RowText): number {
  let index = 0;
  for (let at = 0; at < 8; at++) index = index * 256 + text.charCodeAt(at);
  return index;
}

function rowIn(value: Buffer, leaf: Uint8Array, hash: Uint8Array): AnchorRow {
  return {
    anchor: viewAnchor(leaf)!,
    hash,
    leaf,
    index: readNumber(value, 0),
    time: readNumber(value, 8),
    firstTime: readNumber(value, 16),
    steadySince: readNumber(value, 24),
  };
}

/** Each chain's anchors, by tag and length. */
export class AnchorIndex extends Series<AnchorRow> {
  /** By tag: the latest row of a chain that grew lately. */
  readonly #recent = new LRUCache<string, RowText>({ maxSize: RECENT_CHAINS, sizeCalculation: () => 1 });

  /** The latest rows, for a draft. */
  async latestToExtend(tags: readonly string[]): Promise<(RowText | undefined)[]> {
    const rows = tags.map((tag) => this.#recent.peek(tag));
    const unknown = [...tags.keys()].filter((slot) => !rows[slot]);
    const slots = inKeyOrder(unknown, (slot) => tags[slot]!, TENANT_TAG_BYTES);
    const values = await this.checkedValues(slots.map((slot) => this.layout.latestAnchor(tags[slot]!)));
    values.forEach((value, at) => {
      if (value) rows[slots[at]!] = asText(pack(value, leafHashText(value.subarray(LEAF_OFFSET)))) as RowText;
    });
    return rows;
  }

  /** For when another process has added to the tree. */
  forget(): void {
    this.#recent.clear();
  }

  /** For a row that is committed. */
  remember(tag: string, row: RowText): void {
    this.#recent.set(tag, row);
  }

  /** The latest anchors among the first `size` leaves, of chains that have one there. Most take one read together. */
  async latestOfKnown(tags: readonly Uint8Array[], size: number): Promise<AnchorRow[]> {
    const rows: AnchorRow[] = [];
    for (const [slot, stored] of (await this.latestOf(tags)).entries()) {
      const row = stored && stored.index < size ? stored : await this.latest(tags[slot]!, size);
      if (!row) throw this.lostRow();
      rows.push(row);
    }
    return rows;
  }

  async at(tag: Uint8Array, length: number): Promise<AnchorRow | undefined> {
    return (await this.getMany([this.rowKey(tag, length)]))[0];
  }

  /** Up to `limit` anchors longer than `after` among the first `size` leaves, the oldest first. */
  async history(tag: Uint8Array, after: number, size: number, limit: number): Promise<AnchorRow[]> {
    return (await this.rowsAfter(tag, after, limit)).filter(({ index }) => index < size);
  }

  /**
   * `history`, for a page that the server will sign. A reader cannot tell that a signed page skips an anchor, so the
   * rows must link to each other and to the row before them, and a short page must end at the chain's latest anchor.
   * @throws `damaged`, and halts the store.
   */
  async linkedHistory(tag: Uint8Array, after: number, size: number, limit: number): Promise<AnchorRow[]> {
    const latest = await this.latest(tag, size);
    if (!latest || latest.anchor.length <= after) return [];
    const [before, rows] = await Promise.all([this.rowBefore(tag, after + 1), this.history(tag, after, size, limit)]);
    const isLinked = rows.every((row, slot) => this.follows(rows[slot - 1] ?? before, row));
    const isComplete = rows.length === limit || rows.at(-1)?.index === latest.index;
    if (!isLinked || !isComplete) throw this.lostRow();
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
    return brokenRule(before, anchor) === undefined;
  }

  protected decode(value: Buffer): AnchorRow {
    const leaf = value.subarray(LEAF_OFFSET);
    return rowIn(value, leaf, leafHash(leaf));
  }
}
