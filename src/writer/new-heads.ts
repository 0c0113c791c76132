import { DigestList } from '../../proofs/anchor/digest-list.js';
import { toHex } from '../../proofs/encoding.js';
import type { ChainHead } from '../client/client.js';

/**
 * Collects the heads to anchor while a file is read: past the latest anchor, each record whose position is a multiple
 * of `every`, and the last record.
 */
export class NewHeads {
  /** The length of the latest anchor. */
  anchored: number;
  /** How many heads at multiples of `every` are waiting to be anchored. */
  multiples = 0;
  readonly #every: number;
  #anchoredHead: ChainHead | null = null;
  #multiples: DigestList | undefined;
  /** The last record that was read, unless it is among the multiples. */
  #last: [length: number, head: Uint8Array] | undefined;

  constructor(anchored: number, every = Infinity) {
    this.anchored = anchored;
    this.#every = every;
  }

  readonly onRecord = (head: Uint8Array, length: number): void => {
    if (length === this.anchored) this.#anchoredHead = { length, head: toHex(head) };
    const isNewMultiple = length > this.anchored && length % this.#every === 0;
    if (isNewMultiple) {
      (this.#multiples ??= new DigestList(head.length)).add(length, head);
      this.multiples++;
    }
    this.#last = isNewMultiple ? undefined : [length, head];
  };

  /**
   * Yields the heads to send, each with the head that it follows. If none is new, it yields the latest anchor again,
   * which the log answers with a receipt.
   */
  *inOrder(withLast: boolean): Generator<ChainHead & { after: ChainHead | null }> {
    let after = this.#anchoredHead;
    for (const list of [this.#multiples ?? [], withLast && this.#last ? [this.#last] : []]) {
      for (const [length, digest] of list) {
        const head = { length, head: toHex(digest) };
        yield { ...head, after };
        after = head;
      }
    }
    if (after && after === this.#anchoredHead) yield { ...after, after };
  }

  /** Call this with the last head from `inOrder`, once the log has stored it. */
  settle({ length, head }: ChainHead): void {
    this.anchored = length;
    this.#anchoredHead = { length, head };
    this.#multiples = undefined;
    this.multiples = 0;
  }
}
