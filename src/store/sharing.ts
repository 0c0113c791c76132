import pLimit from 'p-limit';
import type { Commit, Store, StoreView } from './store.js';

// For code that keeps part of a store in memory, and must work whether or not other processes write to it.

/** Runs `work` while no other process commits. It may commit once, as its last use of the store. */
export function takeTurn<T>(store: Store, work: (commit: Commit) => Promise<T>): Promise<T> {
  return store.shared ? store.shared.inTurn(work) : work((...args) => store.commit(...args));
}

/** For reads that must agree. A turn is not enough: one that is lost half way would make a sound store look damaged. */
export function readAtOnce<T>(store: Store, read: (view: StoreView) => Promise<T>): Promise<T> {
  return store.shared ? store.shared.snapshot(read) : read(store);
}

/** Something in memory that is read again after other processes have committed. */
export class Replica {
  readonly #store: Store;
  readonly #reload: (view: StoreView) => Promise<void>;
  readonly #oneAtATime = pLimit(1);
  #loadedAt = -1;
  /** Rises when a reload starts, and when one is spoilt. */
  #epoch = 0;

  constructor(store: Store, reload: (view: StoreView) => Promise<void>) {
    this.#store = store;
    this.#reload = reload;
  }

  /** Resolves once it has all that was committed before this call. */
  async refresh(): Promise<void> {
    await this.#store.shared?.look();
    await this.#catchUp();
  }

  /** `takeTurn`, having caught up. */
  inTurn<T>(work: (commit: Commit) => Promise<T>): Promise<T> {
    if (!this.#store.shared) return takeTurn(this.#store, work);
    return takeTurn(this.#store, async (commit) => {
      await this.#catchUp();
      const epoch = this.#epoch;
      // If the answer to its commit came late, `work` may have put older state over what was read meanwhile.
      return work(commit).finally(() => this.#epoch === epoch || this.#spoilReload());
    });
  }

  /** The last one, whether or not it has ended. */
  #spoilReload(): void {
    this.#epoch++;
    this.#loadedAt = -1;
  }

  async #catchUp(): Promise<void> {
    const { shared } = this.#store;
    if (!shared) return;
    const wanted = shared.changes;
    while (this.#loadedAt < wanted) {
      await this.#oneAtATime(async () => {
        if (this.#loadedAt >= wanted) return;
        const [{ changes }, epoch] = [shared, ++this.#epoch];
        await shared.snapshot(this.#reload);
        if (this.#epoch === epoch) this.#loadedAt = changes;
      });
    }
  }
}
