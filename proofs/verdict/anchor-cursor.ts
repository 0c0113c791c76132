import type { AnchorBlock, AnchorPoint, History } from '../anchor/history.js';

/** Gives a chain's anchors one at a time, and holds only those that the next records could reach. */
export class AnchorCursor {
  /** Set if the anchors broke off, so that later records were not compared. */
  interruption?: { error: unknown };
  readonly #blocks: AsyncIterator<AnchorBlock> | undefined;
  readonly #beyond: readonly AnchorPoint[];
  readonly #after: number;
  readonly #loaded: Iterator<[length: number, commitment: Uint8Array], void>[] = [];
  #loadedTo = 0;

  /** @param beyond anchors that follow the history. */
  constructor(history: History | undefined, beyond: readonly AnchorPoint[], after: number) {
    this.#blocks = history?.blocksAfter(after);
    this.#beyond = beyond;
    this.#after = after;
  }

  /** Loads the anchors up to the first that is longer than `record`. */
  loadPast(record: number): Promise<void> | undefined {
    return this.#loadedTo > record || this.#loadedTo === Infinity ? undefined : this.#load(record);
  }

  next(): AnchorPoint | undefined {
    for (let points; (points = this.#loaded[0]);) {
      const { done, value } = points.next();
      if (done) this.#loaded.shift();
      else if (value[0] > this.#after) return { length: value[0], commitment: value[1] };
    }
    if (this.#loadedTo < Infinity) this.#interrupt(new Error('the records were read ahead of their anchors'));
    return undefined;
  }

  async #load(record: number): Promise<void> {
    try {
      for (let block; this.#loadedTo <= record; this.#loadedTo = block.value.end) {
        block = await this.#blocks?.next();
        if (!block || block.done) {
          this.#loaded.push(this.#beyond.map((one): [number, Uint8Array] => [one.length, one.commitment]).values());
          this.#loadedTo = Infinity;
          return;
        }
        this.#loaded.push(block.value.points[Symbol.iterator]());
      }
    } catch (error) {
      this.#interrupt(error);
    }
  }

  #interrupt(error: unknown): void {
    this.interruption = { error };
    this.#loadedTo = Infinity;
  }
}
