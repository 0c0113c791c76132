import { checkedValue } from '../store/checked.js';
import { haltAsDamaged, type Store } from '../store/store.js';
import type { Layout } from './layout.js';

const PAST_ANY_POSITION = 2 ** 53;

/** What a server recorded when it received a leaf. */
export interface TimedRow {
  /** The leaf's index in the tree. */
  index: number;
  /** Unix seconds on this server's clock. */
  time: number;
  /** The position of the earliest row from which the times up to this row never decrease. */
  monotonicSince: number;
}

/** Computes `monotonicSince` for the row that follows `latest`. */
export function nextMonotonicSince(latest: TimedRow | undefined, position: number, time: number): number {
  return latest && latest.time <= time ? latest.monotonicSince : position;
}

/**
 * The base of the anchor index and the roster index. Each owner (a chain or a tenant) has rows at increasing positions
 * from 1 up, and a copy of its latest row under a separate key. A later row always has a higher leaf index. A checksum
 * cannot show that a row is missing or outdated, so each search checks that the rows on which it ends are adjacent.
 */
export abstract class OrderedIndex<Row extends TimedRow> {
  protected readonly store: Store;
  protected readonly layout: Layout;

  constructor(store: Store, layout: Layout) {
    this.store = store;
    this.layout = layout;
  }

  protected abstract rowKey(owner: Uint8Array, position: number): Buffer;
  protected abstract latestKey(owner: Uint8Array): Buffer;
  protected abstract decode(value: Buffer): Row;
  protected abstract positionOf(row: Row): number;
  /** Whether `row` comes directly after `before`, or, if `before` is undefined, is the owner's first row. */
  protected abstract follows(before: Row | undefined, row: Row): boolean;

  latestOf(owners: readonly Uint8Array[]): Promise<(Row | undefined)[]> {
    return this.getMany(owners.map((owner) => this.latestKey(owner)));
  }

  /** Returns the owner's last row among the first `size` leaves that was received at or before `asOf`. */
  async latest(owner: Uint8Array, size: number, asOf = Infinity): Promise<Row | undefined> {
    let [row] = await this.latestOf([owner]);
    const [later] = await this.rowsAfter(owner, row ? this.positionOf(row) : 0, 1);
    if (later && later.index < size) throw this.haltForMissingRow();
    if (row && row.index >= size) row = await this.lastBefore(owner, row, 1, ({ index }) => index < size);

    // Binary search needs times that never decrease, so search each such run of rows separately, the latest first.
    while (row && row.time > asOf)
      row = await this.lastBefore(owner, row, row.monotonicSince, ({ time }) => time <= asOf);
    return row;
  }

  /**
   * Finds the last row that passes a test, by binary search from position `from` up to `failing`, a row that fails it.
   * In that range, all rows that pass must come before all that fail.
   * @returns the row before the first that fails. If no row passes, that is the row before `from`, if there is one.
   */
  protected async lastBefore(
    owner: Uint8Array,
    failing: Row,
    from: number,
    passes: (row: Row) => boolean,
  ): Promise<Row | undefined> {
    let found: Row | undefined;
    for (let low = from, high = this.positionOf(failing) - 1; low <= high;) {
      const middle = low + Math.floor((high - low) / 2);
      const [row] = await this.#scan(owner, middle, high + 1, 1);
      if (row && passes(row)) {
        found = row;
        low = this.positionOf(row) + 1;
      } else {
        failing = row ?? failing;
        high = middle - 1;
      }
    }
    found ??= await this.rowBefore(owner, from);
    if (!this.follows(found, failing)) throw this.haltForMissingRow();
    return found;
  }

  protected async rowBefore(owner: Uint8Array, position: number): Promise<Row | undefined> {
    return (await this.#scan(owner, 0, position, 1, true))[0];
  }

  protected rowsAfter(owner: Uint8Array, position: number, limit: number): Promise<Row[]> {
    return this.#scan(owner, position + 1, PAST_ANY_POSITION, limit);
  }

  protected async getMany(keys: Buffer[]): Promise<(Row | undefined)[]> {
    return (await this.checkedValues(keys)).map((value) => value && this.decode(value));
  }

  protected async checkedValues(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    const values = await this.store.getMany(keys);
    return values.map((value, slot) => value && checkedValue(this.store, keys[slot]!, value));
  }

  protected haltForMissingRow(): Error {
    return haltAsDamaged(this.store, 'a row is missing from the index of anchors or of rosters');
  }

  async #scan(owner: Uint8Array, from: number, below: number, limit: number, reverse = false): Promise<Row[]> {
    const range = { gte: this.rowKey(owner, from), lt: this.rowKey(owner, below), limit, reverse };
    return (await this.store.scan(range)).map(({ key, value }) => this.decode(checkedValue(this.store, key, value)));
  }
}
