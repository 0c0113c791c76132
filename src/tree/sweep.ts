import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';

// Writing a leaf's index rows with the leaf costs several times what the leaf does. So the rows wait in memory, in 256
// parts by a byte of their key, and each bundle that becomes full has the next part written out, as a few large values.
// This is the sweep. It depends only on the tree's size, so it needs no background work and no record of its progress,
// and what it has not reached yet can be made again from the last 256 bundles.

export const PARTS = 256;

export function fullBundles(size: number): number {
  return Math.floor(size / TILE_WIDTH);
}

/** The last full bundle whose number leaves this remainder when divided by `period`. Negative if there is none. */
export function lastVisit(remainder: number, period: number, size: number): number {
  return remainder + period * Math.floor((fullBundles(size) - 1 - remainder) / period);
}

/** How many of a tree's first leaves have their rows of this part in the store. */
export function sweptSize(part: number, size: number): number {
  return Math.max(0, lastVisit(part, PARTS, size) + 1) * TILE_WIDTH;
}

/** The rows that the sweep has not reached, by part, in the order of their leaves. */
export type Unswept<Row> = Map<number, Row[]>;

/** A batch's changes to the unswept rows. They take effect at `apply`, so a batch that is dropped changes nothing. */
export class UnsweptChanges<Row> {
  readonly #base: Unswept<Row>;
  readonly #added: Unswept<Row> = new Map();
  readonly #swept = new Set<number>();

  constructor(base: Unswept<Row>) {
    this.#base = base;
  }

  add(part: number, row: Row): void {
    const rows = this.#added.get(part);
    if (rows) rows.push(row);
    else this.#added.set(part, [row]);
  }

  /** Removes the rows of a part, and returns them. */
  sweep(part: number): Row[] {
    const earlier = this.#swept.has(part) ? undefined : this.#base.get(part);
    const rows = (earlier ?? []).concat(this.#added.get(part) ?? []);
    this.#added.delete(part);
    this.#swept.add(part);
    return rows;
  }

  /** The callbacks let the caller keep another view of the same rows in step. */
  apply(onRemoved?: (row: Row) => void, onAdded?: (row: Row) => void): void {
    for (const part of this.#swept) {
      if (onRemoved) this.#base.get(part)?.forEach(onRemoved);
      this.#base.delete(part);
    }
    for (const [part, added] of this.#added) {
      const rows = this.#base.get(part) ?? [];
      this.#base.set(part, rows);
      for (const row of added) rows.push(row);
      if (onAdded) added.forEach(onAdded);
    }
  }
}
