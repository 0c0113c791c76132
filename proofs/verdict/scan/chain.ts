import { DigestList } from '../../anchor/digest-list.js';
import type { Pages } from '../../anchor/history.js';
import { findBrokenRule, NO_PREVIOUS, type Anchor, type HashedAnchor } from '../../anchor/leaf.js';
import { HASH_BYTES } from '../../encoding.js';
import { leafHash } from '../../merkle/hash.js';
import { encodeBundle } from '../../tlog/entry-bundle.js';
import { encodeAnchor } from '../../write/anchor.js';
import type { Cosignatures } from './cosignatures.js';

const BLOCK_ANCHORS = 1024;

/** Consecutive anchors. With the hash of the one before them, their lengths and commitments give their leaves. */
interface Block {
  previous: Uint8Array;
  points: DigestList;
  indexes: number[];
  /** The length of the last. */
  end: number;
}

/** What a scan says of a chain for one witness, in place of its history and its timeline. */
export interface ScannedAnchors {
  history: Pages;
  /** Each anchor's length, and the earliest time at which the witness cosigned a tree with it. */
  dates(): Iterable<[length: number, time: number]>;
  /** The latest time at which the witness cosigned a tree in which no anchor covered the record, or 0. */
  lackedAt(record: number): number;
}

/** One chain's anchors as a scan finds them, up to the first that breaks a rule, in about 50 bytes each. */
export class ScannedChain {
  readonly tag: Uint8Array;
  readonly firstIndex: number;
  broken?: { index: number; rule: string };
  readonly #profile: string;
  readonly #blocks: Block[] = [];
  #latestHash = NO_PREVIOUS;

  constructor({ tag, profile }: Anchor, index: number) {
    this.tag = new Uint8Array(tag);
    this.#profile = profile;
    this.firstIndex = index;
  }

  add(anchor: Anchor, hash: Uint8Array, index: number): void {
    let block = this.#blocks.at(-1);
    const latest = block && { anchor: { length: block.end, profile: this.#profile }, hash: this.#latestHash };
    const rule = findBrokenRule(latest, anchor);
    if (rule) this.broken ??= { index, rule };
    if (this.broken) return;
    if (!block || block.indexes.length === BLOCK_ANCHORS) {
      block = { previous: this.#latestHash, points: new DigestList(HASH_BYTES), indexes: [], end: 0 };
      this.#blocks.push(block);
    }
    block.points.add(anchor.length, anchor.commitment);
    block.indexes.push(index);
    block.end = anchor.length;
    this.#latestHash = hash;
  }

  /** The latest anchor in the tree of this size. */
  latestUnder(size: number): (HashedAnchor & { index: number }) | undefined {
    const block = this.#blocks.findLast(({ indexes }) => indexes[0]! < size);
    return block && [...this.#rebuild(block, size)].at(-1);
  }

  /** The chain as the witness with these cosignatures had it. */
  seenBy(cosignatures: Cosignatures, size: number): ScannedAnchors {
    const blocks = this.#blocks;
    const covering = (record: number): Block[] => blocks.filter(({ end }) => end >= record);
    return {
      history: (after) => {
        const [block] = covering(after + 1);
        const anchors = block ? [...this.#rebuild(block, size)].filter(({ anchor }) => anchor.length > after) : [];
        return Promise.resolve(encodeBundle(anchors.map(({ leaf }) => leaf)));
      },
      *dates() {
        for (const [length, index] of placesIn(blocks)) if (index < size) yield [length, cosignatures.hadBy(index)];
      },
      lackedAt(record) {
        for (const [length, index] of placesIn(covering(record)))
          if (length >= record) return cosignatures.lackedAt(index);
        return cosignatures.lackedAt(size);
      },
    };
  }

  *#rebuild(block: Block, size: number): Generator<HashedAnchor & { index: number; leaf: Uint8Array }> {
    let [previous, at] = [block.previous, 0];
    for (const [length, commitment] of block.points) {
      const index = block.indexes[at++]!;
      if (index >= size) return;
      const anchor = { tag: this.tag, profile: this.#profile, length, commitment, previous };
      const leaf = encodeAnchor(anchor);
      previous = leafHash(leaf);
      yield { anchor, hash: previous, index, leaf };
    }
  }
}

function* placesIn(blocks: readonly Block[]): Generator<[length: number, index: number]> {
  for (const { points, indexes } of blocks) {
    let at = 0;
    for (const [length] of points) yield [length, indexes[at++]!];
  }
}
