/** Counts reads in flight. LevelDB keeps whatever an open read could still see, even through a compaction. */
export class OpenReads {
  readonly #open = new Set<Promise<unknown>>();

  /** @returns what to call when the read is over. */
  begin(): () => void {
    let end!: () => void;
    void this.track(new Promise<void>((resolve) => (end = resolve)));
    return end;
  }

  track<T>(read: Promise<T>): Promise<T> {
    this.#open.add(read);
    return read.finally(() => this.#open.delete(read));
  }

  /** Waits for those that are open now, and not for later ones. */
  async ended(): Promise<void> {
    await Promise.allSettled(this.#open);
  }
}
