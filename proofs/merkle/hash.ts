import { sha256, sha256OfParts } from '#hash';

// RFC 9162 section 2.1.1. The prefixes keep a leaf from being passed off as a node.
const LEAF_PREFIX = Uint8Array.of(0);
const NODE_PREFIX = Uint8Array.of(1);

export const EMPTY_ROOT: Uint8Array = sha256('');

export function leafHash(leaf: Uint8Array): Uint8Array {
  return sha256OfParts(LEAF_PREFIX, leaf);
}

export function nodeHash(left: Uint8Array, right: Uint8Array): Uint8Array {
  return sha256OfParts(NODE_PREFIX, left, right);
}

/** The root of a tree, from the roots of its perfect subtrees, the largest first. */
export function joinSubtrees(roots: readonly Uint8Array[]): Uint8Array {
  return roots.length === 0 ? EMPTY_ROOT : roots.reduceRight((right, left) => nodeHash(left, right));
}

/** Computes a root from leaf hashes that come one at a time, in logarithmic memory. */
export class RootBuilder {
  #subtrees: Uint8Array[] = [];
  #size = 0;

  add(hash: Uint8Array): void {
    // Adding a leaf is adding one in binary: each carry joins two subtrees of equal size.
    let node = hash;
    for (let rest = this.#size++; rest % 2 === 1; rest = (rest - 1) / 2) node = nodeHash(this.#subtrees.pop()!, node);
    this.#subtrees.push(node);
  }

  root(): Uint8Array {
    return joinSubtrees(this.#subtrees);
  }

  clone(): RootBuilder {
    const copy = new RootBuilder();
    [copy.#subtrees, copy.#size] = [[...this.#subtrees], this.#size];
    return copy;
  }
}

/** The root of the tree with these leaf hashes. */
export function rootOf(leafHashes: Iterable<Uint8Array>): Uint8Array {
  const builder = new RootBuilder();
  for (const hash of leafHashes) builder.add(hash);
  return builder.root();
}
