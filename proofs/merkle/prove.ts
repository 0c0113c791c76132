import { HASH_BYTES } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { joinSubtrees } from './hash.js';
import { isSubtree, joinAroundLeaves, perfectSubtrees, proofRanges, type Range } from './ranges.js';

/** Gives the hash of leaves `index * 2^height` up to `(index + 1) * 2^height`. */
export type NodeReader = (height: number, index: number) => Promise<Uint8Array>;

/** Reads the hash of a subtree, by joining the perfect subtrees that make it up. */
export async function readSubtreeHash(read: NodeReader, subtree: Range): Promise<Uint8Array> {
  const roots = [];
  for (const { height, index } of perfectSubtrees(subtree)) roots.push(await read(height, index));
  return joinSubtrees(roots);
}

/** Builds the proof that `checkSubtree` checks. @throws `bad-argument` if the range is not a subtree of that tree. */
export async function proveSubtree(read: NodeReader, subtree: Range, size: number): Promise<Uint8Array[]> {
  if (!isSubtree(subtree, size)) {
    throw new AnchorlogError('bad-argument', `[${subtree.start}, ${subtree.end}) is no subtree of a tree of ${size}`);
  }
  const path = [];
  for (const range of proofRanges(subtree, size)) path.push(await readSubtreeHash(read, range));
  return path;
}

export function proveInclusion(read: NodeReader, index: number, size: number): Promise<Uint8Array[]> {
  return proveSubtree(read, { start: index, end: index + 1 }, size);
}

/** Builds the proof that `checkInclusions` checks. The indexes must differ, and be in the tree. */
export async function proveInclusions(read: NodeReader, indexes: readonly number[], size: number): Promise<Uint8Array> {
  const ranges: Range[] = [];
  const parts = { leaf: () => undefined, node: (range: Range) => void ranges.push(range), join: () => undefined };
  const sorted = indexes.toSorted((a, b) => a - b);
  if (sorted.length > 0) joinAroundLeaves(sorted, size, parts);
  const path = new Uint8Array(ranges.length * HASH_BYTES);
  for (const [slot, range] of ranges.entries()) path.set(await readSubtreeHash(read, range), slot * HASH_BYTES);
  return path;
}

/**
 * Builds a consistency proof. From size 0 the path is empty, as tlog-witness requires. Such a path proves nothing, and
 * `checkConsistency` refuses it.
 */
export async function proveConsistency(read: NodeReader, from: number, to: number): Promise<Uint8Array[]> {
  return from === 0 ? [] : proveSubtree(read, { start: 0, end: from }, to);
}
