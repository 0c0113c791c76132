import { haltAsDamaged, type StoreView } from '../store/store.js';
import type { Layout } from './layout.js';

export const PAST_ANY_POSITION = 2 ** 53;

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
 * The base of the indexes of anchors and of rosters. Each owner (a chain or a tenant) has rows at increasing positions
 * from 1 up, and a copy of its latest row under a separate key. A later row always has a higher leaf index. A checksum
 * cannot show that a row is missing or outdated, so each read checks that its rows are adjacent.
 */
export abstract class OrderedIndex<Owner, Row extends TimedRow> {
  protected readonly store: StoreView;
  protected readonly layout: Layout;

  constructor(store: StoreView, layout: Layout) {
    this.store = store;
    this.layout = layout;
  }

  protected abstract positionOf(row: Row): number;
  /** The position of the row before this one, or 0. */
  protected abstract positionBefore(row: Row): number;
  /** Reads up to `limit` rows after a position, in order. */
  protected abstract readAfter(owner: Owner, position: number, limit: number): Promise<Row[]>;

  async rowsAfter(owner: Owner, position: number, limit: number): Promise<Row[]> {
    const rows = await this.readAfter(owner, position, limit);
    const isAdjacent = (row: Row, slot: number): boolean =>
      slot === 0 ? this.positionBefore(row) <= position : this.positionBefore(row) === this.positionOf(rows[slot - 1]!);
    if (!rows.every(isAdjacent)) throw this.haltForMissingRow();
    return rows;
  }

  /**
   * Returns the owner's last row among the first `size` leaves that was received at or before `asOf`.
   * @param row the copy of the owner's latest row.
   */
  async lastRow(owner: Owner, row: Row | undefined, size: number, asOf = Infinity): Promise<Row | undefined> {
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
    owner: Owner,
    failing: Row,
    from: number,
    passes: (row: Row) => boolean,
  ): Promise<Row | undefined> {
    let found: Row | undefined;
    // The first try is the row just before, since a checkpoint is seldom far behind.
    for (let low = from, middle = this.positionBefore(failing); low <= this.positionBefore(failing);) {
      const row = await this.#rowFrom(owner, middle);
      if (passes(row)) [found, low] = [row, this.positionOf(row) + 1];
      else failing = row;
      middle = low + Math.floor((this.positionBefore(failing) - low) / 2);
    }
    const position = this.positionBefore(failing);
    return found ?? (position > 0 ? this.#rowFrom(owner, position) : undefined);
  }

  haltForMissingRow(): Error {
    return haltAsDamaged(this.store, 'a row is missing from the index of anchors or of rosters');
  }

  /** The first row at or after a position, where one is known to be. */
  async #rowFrom(owner: Owner, position: number): Promise<Row> {
    const [row] = await this.rowsAfter(owner, position - 1, 1);
    if (!row) throw this.haltForMissingRow();
    return row;
  }
}
