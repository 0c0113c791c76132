/** Lets any number of loops sleep until something changes. */
export class Wakeup {
  readonly #sleepers = new Set<() => void>();

  /** Resolves at the next `wake`, or after `timeoutMs`. */
  next(timeoutMs?: number): Promise<void> {
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(finish);
        resolve();
      };
      const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs);
      this.#sleepers.add(finish);
    });
  }

  wake(): void {
    for (const finish of this.#sleepers) finish();
  }
}
