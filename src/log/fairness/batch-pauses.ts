// A batch is one commit and one upload to each mirror, so every receipt that is asked for meanwhile waits for all of it.
// These estimate that delay, on two cores with the mirror beside the log.
const DELAY_PER_BYTE_MS = 1 / 32_768;
const DELAY_PER_ITEM_MS = 0.05;
/** A delay up to this is about what a slow receipt takes anyway. */
const HARMLESS_DELAY_MS = 100;
/** With a pause this many times the rest of the delay, under one receipt in a hundred is late. */
const PAUSE_FACTOR = 100;
/** A shorter body cannot hold enough items to cause a harmful delay, so it never waits. */
const HARMLESS_BYTES = 128 * 1024;
/** A tenant that has written this recently is taken to be about to write again. */
const RECENT_MS = 5000;

/** Spaces out a tenant's largest batches while another tenant makes small writes. A tenant that is alone never waits. */
export class BatchPauses {
  readonly #now: () => number;
  readonly #pausedUntil = new Map<string, number>();
  /** The last two tenants to make a small write, the latest first. Whoever asks, one of them is another. */
  #writers: { tenant: string; time: number }[] = [];

  constructor(now = (): number => performance.now()) {
    this.#now = now;
  }

  noteSmallWrite(tenant: string): void {
    const other = this.#writers.find((writer) => writer.tenant !== tenant);
    this.#writers = [{ tenant, time: this.#now() }, ...(other ? [other] : [])];
  }

  noteBatch(tenant: string, bytes: number, items: number): void {
    const harmMs = bytes * DELAY_PER_BYTE_MS + items * DELAY_PER_ITEM_MS - HARMLESS_DELAY_MS;
    if (harmMs > 0) this.#pausedUntil.set(tenant, this.#now() + harmMs * PAUSE_FACTOR);
  }

  /** How much longer a body of this length must wait, if the other tenants go on writing. */
  remainingMs(tenant: string, bytes: number): number {
    const now = this.#now();
    const isAnotherWriting = this.#writers.some((writer) => writer.tenant !== tenant && now - writer.time < RECENT_MS);
    return isAnotherWriting && bytes > HARMLESS_BYTES ? Math.max(0, (this.#pausedUntil.get(tenant) ?? 0) - now) : 0;
  }
}
