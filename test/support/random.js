import { hash } from 'node:crypto';

/** The same seed gives the same choices, on any machine. */
export class Random {
  #state;

  constructor(seed) {
    this.#state = hash('sha256', `seed ${seed}`, 'buffer').readInt32BE();
  }

  /** Mulberry32: from 0 up to 1. */
  next() {
    let mixed = (this.#state = (this.#state + 0x6d2b79f5) | 0);
    mixed = Math.imul(mixed ^ (mixed >>> 15), mixed | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  }

  below(limit) {
    return Math.floor(this.next() * limit);
  }

  chance(probability) {
    return this.next() < probability;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }
}
