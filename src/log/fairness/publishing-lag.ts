import type { Log } from '../log.js';

/** A mirror takes about half a second over either. */
const MAX_UNPUBLISHED = { leaves: 16_384, bytes: 8 * 1024 * 1024 };
/** If nothing is published for this long, the witnesses are down, and holding batches back would help nobody. */
const STALL_MS = 4000;

/** Says when batches must wait for those before them to be published, because every later receipt would wait for those batches too. */
export class PublishingLag {
  readonly #log: Log;
  /** The large writes that are stored and may not be published yet, each with the tree's size after it. */
  #writes: { size: number; bytes: number }[] = [];
  /** The published size at which the witnesses were found to be behind, and when. */
  #behind: { size: number; since: number } | undefined;

  constructor(log: Log) {
    this.#log = log;
  }

  noteStored(bytes: number): void {
    const { size } = this.#log.tree;
    // More than a few are kept only while nothing is published, and the latest are enough to tell that.
    this.#writes = [...this.#writes.slice(-1000), { size, bytes }];
  }

  get isBehind(): boolean {
    const { tree, publication, publisher, sequencer } = this.#log;
    const size = publication.current?.size ?? 0;
    this.#writes = this.#writes.filter((write) => write.size > size);
    const bytes = this.#writes.reduce((total, write) => total + write.bytes, 0);
    const leaves = tree.size + sequencer.pool.items - size;
    if (leaves <= MAX_UNPUBLISHED.leaves && bytes <= MAX_UNPUBLISHED.bytes) return false;
    if (this.#behind?.size !== size) this.#behind = { size, since: performance.now() };
    return !publisher.isFailing && performance.now() - this.#behind.since < STALL_MS;
  }
}
