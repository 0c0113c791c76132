import { DigestList } from '../../proofs/anchor/digest-list.js';
import { toHex } from '../../proofs/encoding.js';
import type { ChainHead } from '../client/client.js';

/**
 * Collects the heads to anchor while a file is read: past the latest anchor, each record whose position is a multiple
 * of `every`, and the last record.
 */
export class NewHeads {
  /** The length of the latest anchor. */
  anchoredLength: number;
  /** How many heads at multiples of `every` are waiting to be anchored. */
  pendingCount = 0;
  readonly #every: number;
  #anchoredHead: ChainHead | null = null;
  #multiples: DigestList | undefined;
  /** The last record that was read, unless it is among the multiples. */
  #last: [length: number, head: Uint8Array] | undefined;

  constructor(anchored: number, every = Infinity) {
    this.anchoredLength = anchored;
    this.#every = every;
  }

  readonly onRecord = (head: Uint8Array, length: number): void => {
    if (length === this.anchoredLength) this.#anchoredHead = { length, head: toHex(head) };
    const isNewMultiple = length > this.anchoredLength && length % this.#every === 0;
    if (isNewMultiple) {
      (this.#multiples ??= new DigestList(head.length)).add(length, head);
      this.pendingCount++;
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
  markAnchored({ length, head }: ChainHead): void {
    this.anchoredLength = length;
    this.#anchoredHead = { length, head };
    this.#multiples = undefined;
    this.pendingCount = 0;
  }
}
