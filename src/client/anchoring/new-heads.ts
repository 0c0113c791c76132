import { DigestList } from '../../../proofs/anchor/digest-list.js';
import { toHex } from '../../../proofs/encoding.js';
import { RootBuilder } from '../../../proofs/merkle/hash.js';
import type { AnchorRequest, ChainHead } from '../client.js';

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
  /** The latest anchor, by its head or, until the file has shown that, by its leaf hash. */
  #latest: AnchorRequest['after'] = null;
  #multiples: DigestList | undefined;
  /** The last new record, unless it is among the multiples. In a private chain its head is the root of `#batch`. */
  #last: { length: number; head?: Uint8Array } | undefined;
  /** The private leaves since the last head. */
  #batch = new RootBuilder();

  constructor(anchored: number, every = Infinity) {
    this.anchoredLength = anchored;
    this.#every = every;
  }

  follow(leafHash: string): void {
    this.#latest = leafHash;
  }

  /** Call this with the head of the latest anchor, once the file has matched it. */
  startAfter(head: Uint8Array): void {
    this.#latest = { length: this.anchoredLength, head: toHex(head) };
  }

  /** Takes a record of a plain chain. */
  addHead(head: Uint8Array | undefined, length: number): void {
    if (length <= this.anchoredLength) return;
    this.#last = { length, head };
    if (length % this.#every !== 0) return;
    const digest = head ?? this.#batch.root();
    (this.#multiples ??= new DigestList(digest.length)).add(length, digest);
    this.pendingCount++;
    this.#endBatch();
  }

  /** Takes a record of a private chain. */
  addLeaf(leaf: Uint8Array, length: number): void {
    if (length > this.anchoredLength) this.#batch.add(leaf);
    this.addHead(undefined, length);
  }

  /**
   * Yields the heads to send, each with the head that it follows. If none is new, it yields the latest anchor again,
   * which the log answers with a receipt.
   */
  *inOrder(withLast: boolean): Generator<ChainHead & Pick<AnchorRequest, 'after'>> {
    let after = this.#latest;
    const last = withLast && this.#last ? [[this.#last.length, this.#last.head ?? this.#batch.root()] as const] : [];
    for (const list of [this.#multiples ?? [], last]) {
      for (const [length, digest] of list) {
        const head = { length, head: toHex(digest) };
        yield { ...head, after };
        after = head;
      }
    }
    if (after && typeof after === 'object' && after === this.#latest) yield { ...after, after };
  }

  /** Call this with the last head from `inOrder`, once the log has stored it. */
  markAnchored({ length, head }: ChainHead): void {
    this.anchoredLength = length;
    this.#latest = { length, head };
    this.#multiples = undefined;
    this.pendingCount = 0;
    if (this.#last?.length === length) this.#endBatch();
  }

  #endBatch(): void {
    this.#last = undefined;
    this.#batch = new RootBuilder();
  }
}
