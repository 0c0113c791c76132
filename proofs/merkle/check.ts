import { equalBytes, HASH_BYTES } from '../encoding.js';
import { nodeHash } from './hash.js';
import { isSubtree, proofRanges, type Range } from './ranges.js';

export interface TreeHead {
  size: number;
  root: Uint8Array;
}

export function isSameTree(one: TreeHead, other: TreeHead): boolean {
  return one.size === other.size && equalBytes(one.root, other.root);
}

/** Whether `path` proves that the subtree with this hash is part of `tree`. */
export function checkSubtree(subtree: Range, hash: Uint8Array, tree: TreeHead, path: readonly Uint8Array[]): boolean {
  const root = rootThrough(subtree, hash, tree.size, path);
  return root !== undefined && equalBytes(root, tree.root);
}

/** The root of the tree of `size` leaves that `path` puts this subtree in, if the path fits. */
export function rootThrough(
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
      subtreeRoot = treeRoot = node;
    } else if (range.start >= subtree.end) {
      treeRoot = nodeHash(treeRoot, node);
    } else {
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

/** Whether `path` proves that `newer` extends `older`. False if `older` is empty: every tree extends that one. */
export function checkConsistency(older: TreeHead, newer: TreeHead, path: readonly Uint8Array[]): boolean {
  return checkSubtree({ start: 0, end: older.size }, older.root, newer, path);
}
