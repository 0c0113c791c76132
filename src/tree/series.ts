import { checkedValue } from '../store/checked.js';
import { damaged, type Store } from '../store/store.js';
import type { Layout } from './layout.js';

const PAST_ANY_POSITION = 2 ** 53;

/** What a server noted when it took a leaf. */
export interface TimedRow {
  /** The leaf's. */
  index: number;
  /** Unix seconds on this server's clock. */
  time: number;
  /** The position of the earliest row since which the times have never gone back. */
  steadySince: number;
}

export function steadySince(latest: TimedRow | undefined, position: number, time: number): number {
  return latest && latest.time <= time ? latest.steadySince : position;
}

/**
 * For each owner, rows at rising positions from 1 up, and a copy of the latest under a key of its own. A later row
 * always has a higher index. No checksum shows that a row is lost or old, so a search checks the rows that it ends on.
 */
export abstract class Series<Row extends TimedRow> {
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
  /** Whether no row belongs between the two, or, with no `before`, before `row`. */
  protected abstract follows(before: Row | undefined, row: Row): boolean;

  latestOf(owners: readonly Uint8Array[]): Promise<(Row | undefined)[]> {
    return this.getMany(owners.map((owner) => this.latestKey(owner)));
  }

  /** The last row among the first `size` leaves that was taken at or before `asOf`. */
  async latest(owner: Uint8Array, size: number, asOf = Infinity): Promise<Row | undefined> {
    let [row] = await this.latestOf([owner]);
    const [later] = await this.rowsAfter(owner, row ? this.positionOf(row) : 0, 1);
    if (later && later.index < size) throw this.lostRow();
    if (row && row.index >= size) row = await this.lastBefore(owner, row, 1, ({ index }) => index < size);

    // Times can be searched only where they never go back, so each such stretch is searched in turn, the last first.
    while (row && row.time > asOf) row = await this.lastBefore(owner, row, row.steadySince, ({ time }) => time <= asOf);
    return row;
  }

  /**
   * Binary search from position `from` up to a row that fails, where the rows that pass all come first.
   * @returns the row before the first that fails, which lies before `from` if none passes.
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
    if (!this.follows(found, failing)) throw this.lostRow();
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

  protected lostRow(): Error {
    return damaged(this.store, 'a row is missing from the index of anchors or of rosters');
  }

  async #scan(owner: Uint8Array, from: number, below: number, limit: number, reverse = false): Promise<Row[]> {
    const range = { gte: this.rowKey(owner, from), lt: this.rowKey(owner, below), limit, reverse };
    return (await this.store.scan(range)).map(({ key, value }) => this.decode(checkedValue(this.store, key, value)));
  }
}
