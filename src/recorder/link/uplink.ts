// This folder sends the recorder's chain to the log and collects witnessed receipts. Start with `Uplink` below, which
// decides when to send and retry; `RemoteChain` makes the requests. Only one attempt runs at a time, and a record
// counts as witnessed only once its receipt has been checked against the policy.

import pLimit from 'p-limit';
import { retryPauseMs } from '../../client/http.js';
import type { LocalChain } from '../chain/local-chain.js';
import { Diverged } from '../errors.js';
import type { RemoteChain } from './remote-chain.js';

const BACKOFF = { firstMs: 100, longestMs: 2000 };

export interface UplinkEvents {
  onWitnessed(): void;
  onFailure(error: unknown): void;
}

interface FailedAttempt {
  number: number;
  error: unknown;
}

/** Keeps the log up to date with the chain, one attempt at a time, and retries with backoff while the log is down. */
export class Uplink {
  /** How many records have a checked receipt. */
  witnessed = 0;
  /** Set when the file contradicts the log. Nothing is then sent until `reconcile` finds the two in agreement. */
  divergence: Diverged | undefined;
  readonly #chain: LocalChain;
  readonly #remote: RemoteChain;
  readonly #events: UplinkEvents;
  readonly #oneAtATime = pLimit(1);
  readonly #listeners = new Set<(failure?: FailedAttempt) => void>();
  #attempts = 0;
  #failures = 0;
  #retryTimer: NodeJS.Timeout | undefined;
  #isSendQueued = false;
  #isStopped = false;

  constructor(chain: LocalChain, remote: RemoteChain, events: UplinkEvents) {
    this.#chain = chain;
    this.#remote = remote;
    this.#events = events;
  }

  /** Sends the new records, unless a retry is already scheduled. */
  sendUnlessBackingOff(): void {
    if (!this.#retryTimer) this.sendNow();
  }

  sendNow(): void {
    if (this.#isSendQueued || this.#isStopped) return;
    this.#isSendQueued = true;
    void this.#oneAtATime(async () => {
      this.#isSendQueued = false;
      if (this.witnessed < this.#chain.length) await this.#attempt(() => this.#push()).catch(() => undefined);
    });
  }

  /**
   * Compares all records on disk with the log, and sends what is missing.
   * @throws `Diverged`, or the error that prevented a receipt.
   */
  reconcile(): Promise<void> {
    return this.#oneAtATime(() =>
      this.#attempt(async () => {
        await this.#remote.compareAll();
        this.divergence = undefined;
        await this.#push();
      }),
    );
  }

  /**
   * Waits for a witnessed receipt that covers the record at `position`.
   * @param waitThroughFailures whether to keep waiting after an attempt fails.
   * @throws the signal's reason, `Diverged`, or the failed attempt's error.
   */
  receiptFor(position: number, signal: AbortSignal, waitThroughFailures = false): Promise<void> {
    return new Promise((resolve, reject: (error: Error) => void) => {
      // Only an attempt that starts after this call can fail it. An earlier one says nothing of how the log is now.
      const attemptsBefore = this.#attempts;
      const check = (failure?: FailedAttempt): void => {
        if (signal.aborted) reject(signal.reason as Error);
        else if (this.divergence) reject(this.divergence);
        else if (this.witnessed >= position) resolve();
        else if (failure && failure.number > attemptsBefore && !waitThroughFailures) reject(failure.error as Error);
        else return;
        this.#listeners.delete(check);
        signal.removeEventListener('abort', onAbort);
      };
      const onAbort = (): void => check();
      this.#listeners.add(check);
      signal.addEventListener('abort', onAbort);
      check();
      this.sendNow();
    });
  }

  /** Stops sending, and resolves once the attempt that is under way has ended. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#retryTimer);
    await this.#oneAtATime(() => undefined);
  }

  async #push(): Promise<void> {
    if (this.divergence) throw this.divergence;
    this.witnessed = Math.max(this.witnessed, await this.#remote.push());
  }

  async #attempt(work: () => Promise<void>): Promise<void> {
    clearTimeout(this.#retryTimer);
    this.#retryTimer = undefined;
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
      const pause = retryPauseMs(error, ++this.#failures, BACKOFF);
      if (!this.divergence) this.#retryTimer = setTimeout(() => this.sendNow(), pause).unref();
      this.#events.onFailure(error);
      for (const listener of this.#listeners) listener({ number, error });
      throw error;
    }
  }
}
