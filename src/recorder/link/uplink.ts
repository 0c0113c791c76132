import pLimit from 'p-limit';
import { backoffMs } from '../../time/retry.js';
import type { LocalChain } from '../chain/local-chain.js';
import { Diverged } from '../errors.js';
import type { Remote } from './remote.js';

const BACKOFF = { firstMs: 100, longestMs: 2000 };

export interface UplinkEvents {
  onWitnessed(): void;
  onFailure(error: unknown): void;
}

interface FailedAttempt {
  number: number;
  error: unknown;
}

/** Keeps the log up with the chain, one request at a time, and goes on trying while it is away. */
export class Uplink {
  /** How many records have a checked receipt. */
  witnessed = 0;
  /** Once set, nothing is sent until a reconciliation finds the two in agreement. */
  divergence: Diverged | undefined;
  readonly #chain: LocalChain;
  readonly #remote: Remote;
  readonly #events: UplinkEvents;
  readonly #oneAtATime = pLimit(1);
  readonly #listeners = new Set<(failure?: FailedAttempt) => void>();
  #attempts = 0;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;
  #isPlanned = false;
  #isStopped = false;

  constructor(chain: LocalChain, remote: Remote, events: UplinkEvents) {
    this.#chain = chain;
    this.#remote = remote;
    this.#events = events;
  }

  /** Sends what is new, unless a retry is waiting for its time. */
  nudge(): void {
    if (!this.#retry) this.sendNow();
  }

  sendNow(): void {
    if (this.#isPlanned || this.#isStopped) return;
    this.#isPlanned = true;
    void this.#oneAtATime(async () => {
      this.#isPlanned = false;
      if (this.witnessed < this.#chain.length) await this.#attempt(() => this.#push()).catch(() => undefined);
    });
  }

  /** @throws `Diverged`, or whatever kept the receipt away. */
  reconcile(): Promise<void> {
    return this.#oneAtATime(() =>
      this.#attempt(async () => {
        await this.#remote.compare();
        this.divergence = undefined;
        await this.#push();
      }),
    );
  }

  /**
   * Waits for a receipt that covers the position.
   * @param patient whether to wait through failed attempts.
   * @throws the signal's reason, or the attempt's error.
   */
  receiptFor(position: number, signal: AbortSignal, patient = false): Promise<void> {
    return new Promise((resolve, reject: (error: Error) => void) => {
      // An attempt that began earlier says nothing of how the log is now.
      const earlier = this.#attempts;
      const look = (failure?: FailedAttempt): void => {
        if (signal.aborted) reject(signal.reason as Error);
        else if (this.divergence) reject(this.divergence);
        else if (this.witnessed >= position) resolve();
        else if (failure && failure.number > earlier && !patient) reject(failure.error as Error);
        else return;
        this.#listeners.delete(look);
        signal.removeEventListener('abort', onAbort);
      };
      const onAbort = (): void => look();
      this.#listeners.add(look);
      signal.addEventListener('abort', onAbort);
      look();
      this.sendNow();
    });
  }

  /** Resolves once the request that is under way has ended. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#retry);
    await this.#oneAtATime(() => undefined);
  }

  async #push(): Promise<void> {
    if (this.divergence) throw this.divergence;
    this.witnessed = Math.max(this.witnessed, await this.#remote.push());
  }

  async #attempt(work: () => Promise<void>): Promise<void> {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    const number = ++this.#attempts;
    try {
      await work();
      this.#failures = 0;
      if (!this.#isStopped) this.#events.onWitnessed();
      for (const listener of this.#listeners) listener();
      if (this.witnessed < this.#chain.length) this.sendNow();
    } catch (error) {
      if (this.#isStopped) throw error;
      if (error instanceof Diverged) this.divergence = error;
      const pause = backoffMs(++this.#failures, BACKOFF);
      if (!this.divergence) this.#retry = setTimeout(() => this.sendNow(), pause).unref();
      this.#events.onFailure(error);
      for (const listener of this.#listeners) listener({ number, error });
      throw error;
    }
  }
}
