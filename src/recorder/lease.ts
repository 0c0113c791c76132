/**
 * A time limit that runs out as soon as either the wall clock or the monotonic clock says so. Its `signal` is aborted
 * by a timer, to end a wait.
 */
export class Lease {
  readonly #abort = new AbortController();
  readonly #signals: readonly (AbortSignal | undefined)[];
  readonly #timer: NodeJS.Timeout | undefined;
  readonly #wallEnd: number;
  readonly #monotonicEnd: number;
  readonly #stop = (): void => this.#abort.abort();
  #hasRunOut = false;

  /** @param signals each aborts this lease's `signal`, but does not make `isOver` true. */
  constructor(milliseconds: number, ...signals: readonly (AbortSignal | undefined)[]) {
    this.#wallEnd = Date.now() + milliseconds;
    this.#monotonicEnd = performance.now() + milliseconds;
    this.#signals = signals;
    for (const signal of signals) signal?.addEventListener('abort', this.#stop);
    const runOut = (): void => {
      this.#hasRunOut = true;
      this.#stop();
    };
    if (milliseconds > 0) this.#timer = setTimeout(runOut, milliseconds);
    else runOut();
    if (signals.some((signal) => signal?.aborted)) this.#stop();
  }

  /**
   * A lease between two wall-clock times. If the clock has been set back to before `start`, the time left is unknown,
   * so the lease is over at once.
   */
  static between(start: number, end: number, ...signals: readonly (AbortSignal | undefined)[]): Lease {
    const now = Date.now();
    return new Lease(now < start ? 0 : end - now, ...signals);
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  /** When the lease runs out by the wall clock, in Unix milliseconds. */
  get end(): number {
    return this.#wallEnd;
  }

  get isOver(): boolean {
    return this.#hasRunOut || Date.now() >= this.#wallEnd || performance.now() >= this.#monotonicEnd;
  }

  /** Clears the timer and the listeners. `isOver` still works afterwards, since it reads the clocks. */
  release(): void {
    clearTimeout(this.#timer);
    for (const signal of this.#signals) signal?.removeEventListener('abort', this.#stop);
  }
}
