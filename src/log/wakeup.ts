/** Lets any number of loops sleep until something changes. */
export class Wakeup {
  readonly #sleepers = new Set<() => void>();

  /** Resolves at the next `wake`, after `timeoutMs`, or when `signal` is aborted. */
  next(timeoutMs?: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(finish);
        signal?.removeEventListener('abort', finish);
        resolve();
      };
      const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs);
      this.#sleepers.add(finish);
      signal?.addEventListener('abort', finish);
    });
  }

  wake(): void {
    for (const finish of this.#sleepers) finish();
  }
}
