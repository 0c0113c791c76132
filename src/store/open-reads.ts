/**
 * Tracks reads in flight, so that a purge can wait for them. LevelDB keeps every value that an open read could still
 * see, even through a compaction.
 */
export class OpenReads {
  readonly #open = new Set<Promise<unknown>>();

  /** Starts to track a read that is not a single promise, and returns the function to call when it is over. */
  begin(): () => void {
    let end!: () => void;
    void this.track(new Promise<void>((resolve) => (end = resolve)));
    return end;
  }

  track<T>(read: Promise<T>): Promise<T> {
    this.#open.add(read);
    return read.finally(() => this.#open.delete(read));
  }

  /** Waits for the reads that are open now, but not for any that start later. */
  async ended(): Promise<void> {
    await Promise.allSettled(this.#open);
  }
}
