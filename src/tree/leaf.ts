import { viewAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { asText, bytesOf } from '../store/keys.js';
import { leafHashText } from './text-hash.js';

/** A leaf on its way into a tree. text-hash.ts says why its hash and its tag are text. */
export interface Leaf {
  bytes: Uint8Array;
  hash: string;
  /** Set if the leaf is an anchor, which is to be held to the rules and indexed. */
  tag: string | undefined;
}

/** @throws `malformed` for a leaf that only starts like an anchor. */
export function toLeaf(bytes: Uint8Array, opaque = false, hash = leafHashText(bytes)): Leaf {
  const anchor = opaque ? undefined : viewAnchor(bytes);
  return { bytes, hash, tag: anchor && asText(anchor.tag) };
}

/** For a leaf that has a tag. */
export function anchorIn({ bytes, hash }: Leaf): HashedAnchor {
  return { anchor: viewAnchor(bytes)!, hash: bytesOf(hash) };
}

/** Whether these leaves, of a long run, are enough for one commit. */
export function isFullStep(leaves: readonly Uint8Array[]): boolean {
  return leaves.length >= 8192 || leaves.reduce((total, { length }) => total + length, 0) >= 4 * 1024 * 1024;
}

/** Finds anchors by tag and length in a list of leaves that grows. Only a repeated request asks, so it indexes late. */
export class AnchorFinder {
  readonly #leaves: readonly Leaf[];
  readonly #slots = new Map<string, number>();
  #indexed = 0;

  constructor(leaves: readonly Leaf[]) {
    this.#leaves = leaves;
  }

  slotOf(tag: string, length: number): number | undefined {
    for (; this.#indexed < this.#leaves.length; this.#indexed++) {
      const leaf = this.#leaves[this.#indexed]!;
      if (leaf.tag !== undefined) this.#slots.set(`${leaf.tag}${viewAnchor(leaf.bytes)!.length}`, this.#indexed);
    }
    return this.#slots.get(`${tag}${length}`);
  }
}
