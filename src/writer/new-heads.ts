import { DigestList } from '../../proofs/anchor/digest-list.js';
import { toHex } from '../../proofs/encoding.js';
import type { ChainHead } from '../client/client.js';

/** The heads to anchor: every so many records past the latest anchor, and the last. */
export class NewHeads {
  /** The length of the latest anchor. */
  anchored: number;
  /** How many multiples are waiting. */
  multiples = 0;
  readonly #every: number;
  #anchoredHead: ChainHead | null = null;
  #chosen: DigestList | undefined;
  #last: [length: number, head: Uint8Array] | undefined;

  constructor(anchored: number, every = Infinity) {
    this.anchored = anchored;
    this.#every = every;
  }

  readonly onRecord = (head: Uint8Array, length: number): void => {
    if (length === this.anchored) this.#anchoredHead = { length, head: toHex(head) };
    const isChosen = length > this.anchored && length % this.#every === 0;
    if (isChosen) {
      (this.#chosen ??= new DigestList(head.length)).add(length, head);
      this.multiples++;
    }
    this.#last = isChosen ? undefined : [length, head];
  };

  /** With nothing new this is the latest anchor again, which the log answers with its receipt. */
  *inOrder(withLast: boolean): Generator<ChainHead & { after: ChainHead | null }> {
    let after = this.#anchoredHead;
    for (const list of [this.#chosen ?? [], withLast && this.#last ? [this.#last] : []]) {
      for (const [length, digest] of list) {
        const head = { length, head: toHex(digest) };
        yield { ...head, after };
        after = head;
      }
    }
    if (after && after === this.#anchoredHead) yield { ...after, after };
  }

  /** Call with the last head of `inOrder`, once the log has it. */
  settle({ length, head }: ChainHead): void {
    this.anchored = length;
    this.#anchoredHead = { length, head };
    this.#chosen = undefined;
    this.multiples = 0;
  }
}
