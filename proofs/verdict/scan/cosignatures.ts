import type { CheckedAnswer } from '../statements.js';

/**
 * One witness's cosignatures on trees that the leaves give. Each says that at its time the witness had the leaves of
 * that tree, and no later one. So each leaf came to it between two times, which leaving some out only moves apart.
 */
export class Cosignatures {
  /** In rising order. */
  readonly #sizes: number[];
  /** For each, the earliest time of it and all larger ones, and the latest time of it and all smaller ones. */
  readonly #earliest: number[];
  readonly #latest: number[];

  constructor(cosigned: readonly CheckedAnswer[]) {
    const sorted = cosigned.toSorted((a, b) => a.checkpoint.size - b.checkpoint.size);
    let [earliest, latest] = [Infinity, 0];
    this.#sizes = sorted.map(({ checkpoint }) => checkpoint.size);
    this.#latest = sorted.map(({ madeAt }) => (latest = Math.max(latest, madeAt)));
    this.#earliest = sorted
      .reverse()
      .map(({ madeAt }) => (earliest = Math.min(earliest, madeAt)))
      .reverse();
  }

  /** The earliest time at which the witness is known to have had this leaf, or Infinity. */
  hadBy(index: number): number {
    return this.#earliest[this.#countWithout(index)] ?? Infinity;
  }

  /** The latest time at which it is known not to have had it, or 0. */
  lackedAt(index: number): number {
    return this.#latest[this.#countWithout(index) - 1] ?? 0;
  }

  #countWithout(index: number): number {
    let [low, high] = [0, this.#sizes.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#sizes[middle]! <= index) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
