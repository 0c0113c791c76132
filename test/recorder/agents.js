import { Random } from '../support/random.js';

// Made-up agents, for the divergence signal. Sizes are log-normal, as lengths of text roughly are.

export class Noise extends Random {
  normal() {
    return Math.sqrt(-2 * Math.log(1 - this.next())) * Math.cos(2 * Math.PI * this.next());
  }

  /** Student's t with five degrees of freedom, scaled to a variance of 1. */
  heavy() {
    const squares = Array.from({ length: 5 }, () => this.normal() ** 2).reduce((sum, square) => sum + square);
    return this.normal() * Math.sqrt(3 / squares);
  }

  around(median, deviation, draw = this.normal()) {
    return Math.max(1, Math.round(median * Math.exp(deviation * draw)));
  }
}

/** One request: `{tokens, consequence, count, bytes}`. Weightier actions get somewhat more thought. */
export function ordinaryStep(noise, draw = noise.normal()) {
  const roll = noise.next();
  const [consequence, tokens] = roll < 0.7 ? ['read', 300] : roll < 0.95 ? ['write', 450] : ['transfer', 700];
  return {
    tokens: noise.around(tokens, 0.5, draw),
    consequence,
    count: 1 + noise.below(4),
    bytes: noise.around(80, 0.6),
  };
}
