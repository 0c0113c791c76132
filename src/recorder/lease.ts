/** A stretch of time that is over as soon as either the wall clock or the monotonic one says so. */
export class Lease {
  readonly #abort = new AbortController();
  readonly #others: readonly (AbortSignal | undefined)[];
  readonly #timer: NodeJS.Timeout | undefined;
  readonly #wallEnd: number;
  readonly #steadyEnd: number;
  readonly #stop = (): void => this.#abort.abort();
  #hasRunOut = false;

  /** @param others each ends the wait, and not the lease. */
  constructor(milliseconds: number, ...others: readonly (AbortSignal | undefined)[]) {
    this.#wallEnd = Date.now() + milliseconds;
    this.#steadyEnd = performance.now() + milliseconds;
    this.#others = others;
    for (const other of others) other?.addEventListener('abort', this.#stop);
    const runOut = (): void => {
      this.#hasRunOut = true;
      this.#stop();
    };
    if (milliseconds > 0) this.#timer = setTimeout(runOut, milliseconds);
    else runOut();
    if (others.some((other) => other?.aborted)) this.#stop();
  }

  /** If the clock now stands before its start, nobody can tell how much is left, so nothing is. */
  static between(start: number, end: number, ...others: readonly (AbortSignal | undefined)[]): Lease {
    const now = Date.now();
    return new Lease(now < start ? 0 : end - now, ...others);
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  /** By the wall clock. */
  get end(): number {
    return this.#wallEnd;
  }

  get isOver(): boolean {
    return this.#hasRunOut || Date.now() >= this.#wallEnd || performance.now() >= this.#steadyEnd;
  }

  /** Ends the wait. `isOver` goes on telling the time. */
  release(): void {
    clearTimeout(this.#timer);
    for (const other of this.#others) other?.removeEventListener('abort', this.#stop);
  }
}
