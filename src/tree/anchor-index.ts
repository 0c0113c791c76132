import { decodeAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { checkedValue, checkedWrite } from '../store/checked.js';
import { pack, readNumber } from '../store/keys.js';
import { damaged, type Store, type Write } from '../store/store.js';
import type { Layout } from './layout.js';

const PAST_ANY_LENGTH = 2 ** 53;

/** An anchor in the tree. Times are Unix seconds on this server's clock. */
export interface AnchorRow extends HashedAnchor {
  leaf: Uint8Array;
  index: number;
  time: number;
  /** When the chain's first anchor was taken. */
  firstTime: number;
  /** The length of the earliest anchor since which the chain's times have never gone back. */
  steadySince: number;
}

export function nextRow(
  latest: AnchorRow | undefined,
  { anchor, hash, leaf }: HashedAnchor & { leaf: Uint8Array },
  index: number,
  time: number,
): AnchorRow {
  const steadySince = latest && latest.time <= time ? latest.steadySince : anchor.length;
  return { anchor, hash, leaf, index, time, firstTime: latest?.firstTime ?? time, steadySince };
}

export function rowWrite(key: Buffer, { index, time, firstTime, steadySince, leaf }: AnchorRow): Write {
  return checkedWrite(key, pack(index, time, firstTime, steadySince, leaf));
}

/** Each chain's anchors, by length. Within a chain a longer anchor always has a higher index. */
export class AnchorIndex {
  readonly #store: Store;
  readonly #layout: Layout;

  constructor(store: Store, layout: Layout) {
    this.#store = store;
    this.#layout = layout;
  }

  async latestOf(tags: readonly Uint8Array[]): Promise<(AnchorRow | undefined)[]> {
    const keys = tags.map((tag) => this.#layout.latestAnchor(tag));
    const values = await this.#store.getMany(keys);
    return values.map((value, position) => value && this.#decode(keys[position]!, value));
  }

  async at(tag: Uint8Array, length: number): Promise<AnchorRow | undefined> {
    const key = this.#layout.anchor(tag, length);
    const value = await this.#store.get(key);
    return value && this.#decode(key, value);
  }

  /** Up to `limit` anchors longer than `after` among the first `size` leaves, the oldest first. */
  async history(tag: Uint8Array, after: number, size: number, limit: number): Promise<AnchorRow[]> {
    const rows = await this.#scan(tag, after + 1, PAST_ANY_LENGTH, limit);
    return rows.filter(({ index }) => index < size);
  }

  /** The longest anchor among the first `size` leaves that was taken at or before `asOf`. */
  async latest(tag: Uint8Array, size: number, asOf = Infinity): Promise<AnchorRow | undefined> {
    let [row] = await this.latestOf([tag]);
    // No checksum shows that a row is lost or old, and a status without it would hide an anchor.
    const [later] = await this.#scan(tag, (row?.anchor.length ?? 0) + 1, PAST_ANY_LENGTH, 1);
    if (later && later.index < size) throw damaged(this.#store, "a chain's latest anchor is missing from the index");
    if (row && row.index >= size) row = await this.#lastWhere(tag, 1, row.anchor.length, ({ index }) => index < size);

    // Times can be searched only where they never go back, so each such stretch is searched in turn, the last first.
    while (row && row.time > asOf) {
      const found = await this.#lastWhere(tag, row.steadySince, row.anchor.length, ({ time }) => time <= asOf);
      if (found) return found;
      [row] = await this.#scan(tag, 0, row.steadySince, 1, true);
    }
    return row;
  }

  /** Binary search over the lengths from `low` to `high`, where the rows that pass all come first. */
  async #lastWhere(
    tag: Uint8Array,
    low: number,
    high: number,
    passes: (row: AnchorRow) => boolean,
  ): Promise<AnchorRow | undefined> {
    let found: AnchorRow | undefined;
    while (low <= high) {
      const middle = low + Math.floor((high - low) / 2);
      const [row] = await this.#scan(tag, middle, high + 1, 1);
      if (row && passes(row)) {
        found = row;
        low = row.anchor.length + 1;
      } else {
        high = middle - 1;
      }
    }
    return found;
  }

  async #scan(tag: Uint8Array, from: number, below: number, limit: number, reverse = false): Promise<AnchorRow[]> {
    const range = { gte: this.#layout.anchor(tag, from), lt: this.#layout.anchor(tag, below), limit, reverse };
    return (await this.#store.scan(range)).map(({ key, value }) => this.#decode(key, value));
  }

  #decode(key: Buffer, sealed: Buffer): AnchorRow {
    const value = checkedValue(this.#store, key, sealed);
    const leaf = value.subarray(32);
    return {
      anchor: decodeAnchor(leaf)!,
      hash: leafHash(leaf),
      leaf,
      index: readNumber(value, 0),
      time: readNumber(value, 8),
      firstTime: readNumber(value, 16),
      steadySince: readNumber(value, 24),
    };
  }
}
