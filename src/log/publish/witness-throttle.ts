import { AnchorlogError, quote } from '../../../proofs/errors.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import type { LogConfig } from '../config.js';

/** A mistaken `Retry-After` must not lose us a witness until the next restart. */
const LONGEST_WAIT_MS = 3_600_000;

/** When one witness may next be sent something. */
export class WitnessThrottle {
  /** Whether its turns are scarce: by the config, or because it has asked us to wait. */
  isLimited: boolean;
  readonly #intervalMs: number;
  #notBefore = 0;

  constructor(intervalMs: number) {
    this.#intervalMs = intervalMs;
    this.isLimited = intervalMs > 0;
  }

  get restMs(): number {
    return Math.max(0, Math.ceil(this.#notBefore - performance.now()));
  }

  /** Counting from the end keeps two turns apart at the witness too, however long the first took to get there. */
  endTurn(askedMs = 0): void {
    this.isLimited ||= askedMs > 0;
    this.#notBefore = performance.now() + Math.max(this.#intervalMs, Math.min(askedMs, LONGEST_WAIT_MS));
  }
}

/** In milliseconds, by name. @throws `bad-config` for a name that the policy lacks. */
export function minIntervals({ witnesses = {} }: LogConfig, policy: Policy): Map<string, number> {
  const names = policy.witnesses.map(({ name }) => name);
  return new Map(
    Object.entries(witnesses).map(([name, { min_interval_seconds }]) => {
      if (names.includes(name)) return [name, min_interval_seconds * 1000];
      const known = `the policy's witnesses are: ${names.join(', ') || 'none'}`;
      throw new AnchorlogError('bad-config', `"witnesses" in config.json names ${quote(name)}, but ${known}`);
    }),
  );
}
