import pLimit from 'p-limit';
import type { Commit, Store, StoreView } from './store.js';

// Helpers for code that keeps part of a store in memory, and must work whether or not other processes write to it.

/**
 * Runs `work` while no other process can commit. It may commit once, as its last use of the store. A store that is not
 * shared takes no lock, so callers within one process must order themselves.
 */
export function withWriteLock<T>(store: Store, work: (commit: Commit) => Promise<T>): Promise<T> {
  return store.shared ? store.shared.withWriteLock(work) : work((...args) => store.commit(...args));
}

/**
 * Runs reads that must be consistent with each other, on one snapshot if the store is shared. The write lock is not
 * enough for this: it can be lost between two reads, and a sound store would then look damaged.
 */
export function withSnapshot<T>(store: Store, read: (view: StoreView) => Promise<T>): Promise<T> {
  return store.shared ? store.shared.snapshot(read) : read(store);
}

/**
 * Keeps some in-memory state up to date with a shared store, by calling `reload` after other processes have committed.
 * On a store that is not shared, it never reloads.
 */
export class CachedState {
  readonly #store: Store;
  readonly #reload: (view: StoreView) => Promise<void>;
  readonly #oneAtATime = pLimit(1);
  /** The value of `shared.changes` when the last valid reload began, or -1 if the state must be reloaded. */
  #loadedAt = -1;
  /** Rises when a reload starts and when one is invalidated, so that overlapping operations can detect each other. */
  #epoch = 0;

  constructor(store: Store, reload: (view: StoreView) => Promise<void>) {
    this.#store = store;
    this.#reload = reload;
  }

  /** Resolves once the state reflects everything that was committed before this call. */
  async refresh(): Promise<void> {
    await this.#store.shared?.poll();
    await this.#catchUp();
  }

  /** Takes the store's write lock, brings the state up to date, and then runs `work`. */
  withWriteLock<T>(work: (commit: Commit) => Promise<T>): Promise<T> {
    if (!this.#store.shared) return withWriteLock(this.#store, work);
    return withWriteLock(this.#store, async (commit) => {
      await this.#catchUp();
      const epoch = this.#epoch;
      // A reload can run while the answer to the commit is delayed. `work` may then have overwritten what that reload
      // read with older state, so the state must be loaded again.
      return work(commit).finally(() => {
        if (this.#epoch !== epoch) this.#invalidateReload();
      });
    });
  }

  /** Discards the result of the latest reload, whether or not it has finished. */
  #invalidateReload(): void {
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
        const { changes } = shared;
        const epoch = ++this.#epoch;
        await shared.snapshot(this.#reload);
        if (this.#epoch === epoch) this.#loadedAt = changes;
      });
    }
  }
}
