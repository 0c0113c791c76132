/** Timers do not follow the wall clock, which may jump, and a failed deletion must be tried again. */
const LONGEST_WAIT_MS = 60_000;

/** Deletes kept content on time, for as long as the recorder is open. */
export class ExpiryTimer {
  readonly #expire: () => Promise<number>;
  readonly #onFailure: (error: unknown) => void;
  readonly #longestWaitMs: number;
  #timer: NodeJS.Timeout | undefined;
  #isFailing = false;
  #isStopped = false;

  /**
   * @param expire deletes what is due, and gives the time at which more will be.
   * @param retentionMs is the soonest that content which is not yet written can be due.
   */
  constructor(expire: () => Promise<number>, retentionMs: number | undefined, onFailure: (error: unknown) => void) {
    this.#expire = expire;
    this.#longestWaitMs = Math.min(LONGEST_WAIT_MS, retentionMs ?? Infinity);
    this.#onFailure = onFailure;
  }

  async run(): Promise<void> {
    let next = Infinity;
    try {
      next = await this.#expire();
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) this.#onFailure(error);
      this.#isFailing = true;
    }
    const wait = Math.max(1, Math.min(next - Date.now(), this.#longestWaitMs));
    if (!this.#isStopped) this.#timer = setTimeout(() => void this.run(), wait).unref();
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }
}
