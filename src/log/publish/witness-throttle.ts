import { AnchorlogError, quote } from '../../../proofs/errors.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { LONGEST_RETRY_AFTER_MS } from '../../time/retry.js';
import type { LogConfig } from '../config.js';

/** Decides when one witness may be sent its next checkpoint, by the configured interval and by its `Retry-After`. */
export class WitnessThrottle {
  /** Whether requests are rationed, either by the config or because the witness has ever asked us to wait. */
  isLimited: boolean;
  readonly #intervalMs: number;
  #notBefore = 0;

  constructor(intervalMs: number) {
    this.#intervalMs = intervalMs;
    this.isLimited = intervalMs > 0;
  }

  get remainingMs(): number {
    return Math.max(0, Math.ceil(this.#notBefore - performance.now()));
  }

  /**
   * Starts the interval. It starts at the response, so that network delay cannot shorten it as the witness sees it.
   * @param requests how many checkpoints the attempt sent. A witness counts each, also one that it answers with 409.
   */
  startInterval(requests = 1, retryAfterMs = 0): void {
    this.isLimited ||= retryAfterMs > 0;
    this.#notBefore =
      performance.now() +
      Math.max(Math.max(1, requests) * this.#intervalMs, Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS));
  }
}

/**
 * Returns each witness's configured interval in milliseconds, by name.
 * @throws `bad-config` for a name that the policy lacks.
 */
export function minIntervals({ witnesses = {} }: LogConfig, policy: Policy): Map<string, number> {
  const names = policy.witnesses.map(({ name }) => name);
  return new Map(
    Object.entries(witnesses).map(([name, { min_interval_seconds, qpd = Infinity }]) => {
      if (names.includes(name)) return [name, Math.max(min_interval_seconds, 86_400 / qpd) * 1000];
      const known = `the policy's witnesses are: ${names.join(', ') || 'none'}`;
      throw new AnchorlogError('bad-config', `"witnesses" in config.json names ${quote(name)}, but ${known}`);
    }),
  );
}
