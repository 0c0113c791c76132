/** Lets any number of loops sleep until something changes. */
export class Wakeup {
  readonly #sleepers: (() => void)[] = [];

  next(): Promise<void> {
    return new Promise((resolve) => this.#sleepers.push(resolve));
  }

  wake(): void {
    for (const resolve of this.#sleepers.splice(0)) resolve();
  }
}
