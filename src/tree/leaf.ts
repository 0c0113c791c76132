import { viewAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { fromByteString, toByteString } from '../store/keys.js';
import { leafHashString } from './string-hash.js';

/** A leaf that is about to be appended. Its hash and tag are byte strings, for the reason given in string-hash.ts. */
export interface Leaf {
  bytes: Uint8Array;
  hash: string;
  /**
   * The chain's tag, if the leaf is an anchor. Such a leaf is checked against the anchor rules and indexed by chain.
   */
  tag: string | undefined;
}

/**
 * Prepares bytes for appending. With `opaque`, they are never treated as an anchor.
 * @throws `malformed` for a leaf that starts like an anchor but is not a valid one.
 */
export function toLeaf(bytes: Uint8Array, opaque = false, hash = leafHashString(bytes)): Leaf {
  const anchor = opaque ? undefined : viewAnchor(bytes);
  return { bytes, hash, tag: anchor && toByteString(anchor.tag) };
}

/** Decodes the anchor in a leaf, which must have a tag. */
export function toHashedAnchor({ bytes, hash }: Leaf): HashedAnchor {
  return { anchor: viewAnchor(bytes)!, hash: fromByteString(hash) };
}

/** Whether these leaves are enough for one commit, when a long run of leaves is being stored in several. */
export function fillsOneCommit(leaves: readonly Uint8Array[]): boolean {
  return leaves.length >= 8192 || leaves.reduce((total, { length }) => total + length, 0) >= 4 * 1024 * 1024;
}

/**
 * Finds anchors by tag and length in a growing list of leaves. Only repeated requests need this, so the list is indexed
 * lazily.
 */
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
