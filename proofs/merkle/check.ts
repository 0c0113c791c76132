// This folder has the Merkle tree of RFC 9162 section 2.1, with SHA-256. Inclusion and consistency proofs are both
// treated as proofs that a subtree is part of a tree. Start at `proofRanges` in ranges.ts, which says which hashes such
// a proof holds. prove.ts reads those hashes, and this file checks them.
// It knows nothing of storage or signatures, and must work for sizes up to 2^53-1.

import { equalBytes, HASH_BYTES, isCount } from '../encoding.js';
import { nodeHash } from './hash.js';
import { isSubtree, joinAroundLeaves, proofRanges, type Range } from './ranges.js';

export interface TreeHead {
  size: number;
  root: Uint8Array;
}

export function isSameTree(one: TreeHead, other: TreeHead): boolean {
  return one.size === other.size && equalBytes(one.root, other.root);
}

/** Whether `path` proves that the subtree with this hash is part of `tree`. */
export function checkSubtree(subtree: Range, hash: Uint8Array, tree: TreeHead, path: readonly Uint8Array[]): boolean {
  const root = rootFromPath(subtree, hash, tree.size, path);
  return root !== undefined && equalBytes(root, tree.root);
}

/**
 * Computes the root of a tree of `size` leaves from a subtree's hash and its proof. Returns undefined if the path has
 * the wrong shape, or does not fit the subtree's hash.
 */
export function rootFromPath(
  subtree: Range,
  hash: Uint8Array,
  size: number,
  path: readonly Uint8Array[],
): Uint8Array | undefined {
  if (!isSubtree(subtree, size)) return undefined;
  const ranges = proofRanges(subtree, size);
  if (path.length !== ranges.length || [hash, ...path].some(({ length }) => length !== HASH_BYTES)) return undefined;

  // Both roots are rebuilt from the same hashes: the tree's from all of them, the subtree's from those inside it.
  let subtreeRoot = hash;
  let treeRoot = hash;
  ranges.forEach((range, position) => {
    const node = path[position]!;
    if (range.end === subtree.end) {
      // The first hash of the path, when the subtree is not itself a node of the tree. Both roots start from it.
      subtreeRoot = treeRoot = node;
    } else if (range.start >= subtree.end) {
      // A sibling on the right, which lies outside the subtree.
      treeRoot = nodeHash(treeRoot, node);
    } else {
      // A sibling on the left, which may lie inside the subtree or before it.
      treeRoot = nodeHash(node, treeRoot);
      if (range.start >= subtree.start) subtreeRoot = nodeHash(node, subtreeRoot);
    }
  });
  return equalBytes(subtreeRoot, hash) ? treeRoot : undefined;
}

/** Whether `path` proves that the leaf with this hash is at `index` in `tree`. */
export function checkInclusion(index: number, hash: Uint8Array, tree: TreeHead, path: readonly Uint8Array[]): boolean {
  return checkSubtree({ start: index, end: index + 1 }, hash, tree, path);
}

/** Whether `path`, which is hashes end to end, proves that each of these leaves is at its index in `tree`. */
export function checkInclusions(
  leaves: readonly { index: number; hash: Uint8Array }[],
  tree: TreeHead,
  path: Uint8Array,
): boolean {
  if (leaves.length === 0) return path.length === 0;
  const sorted = leaves.toSorted((a, b) => a.index - b.index);
  const indexes = sorted.map(({ index }) => index);
  if (!indexes.every((index, slot) => isCount(index) && index < (indexes[slot + 1] ?? tree.size))) return false;
  let used = 0;
  const root = joinAroundLeaves(indexes, tree.size, {
    leaf: (slot) => sorted[slot]!.hash,
    node: () => path.subarray(used, (used += HASH_BYTES)),
    join: nodeHash,
  });
  return used === path.length && equalBytes(root, tree.root);
}

/** Whether `path` proves that `newer` extends `older`. False if `older` is empty: every tree extends that one. */
export function checkConsistency(older: TreeHead, newer: TreeHead, path: readonly Uint8Array[]): boolean {
  return checkSubtree({ start: 0, end: older.size }, older.root, newer, path);
}
