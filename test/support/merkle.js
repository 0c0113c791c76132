import { hash } from 'node:crypto';

// RFC 9162 section 2.1 and the draft's SUBTREE_PROOF, written down as they are defined, to hold the real code against.

const sha256 = (...parts) => hash('sha256', Buffer.concat(parts), 'buffer');
const splitOf = (count) => 2 ** Math.floor(Math.log2(count - 1));

export const hashLeaf = (leaf) => sha256(Buffer.of(0), leaf);

/** MTH, over leaf hashes. */
export function treeHash(hashes) {
  if (hashes.length <= 1) return hashes[0] ?? sha256();
  const k = splitOf(hashes.length);
  return sha256(Buffer.of(1), treeHash(hashes.slice(0, k)), treeHash(hashes.slice(k)));
}

export function inclusionPath(index, hashes) {
  if (hashes.length === 1) return [];
  const k = splitOf(hashes.length);
  return index < k
    ? [...inclusionPath(index, hashes.slice(0, k)), treeHash(hashes.slice(k))]
    : [...inclusionPath(index - k, hashes.slice(k)), treeHash(hashes.slice(0, k))];
}

export function subtreePath(start, end, hashes, known = true) {
  if (start === 0 && end === hashes.length) return known ? [] : [treeHash(hashes)];
  const k = splitOf(hashes.length);
  const [left, right] = [hashes.slice(0, k), hashes.slice(k)];
  if (end <= k) return [...subtreePath(start, end, left, known), treeHash(right)];
  return [...subtreePath(Math.max(0, start - k), end - k, right, known && k <= start), treeHash(left)];
}

export const consistencyPath = (size, hashes) => (size === 0 ? [] : subtreePath(0, size, hashes));

/** The proof of several leaves: the hashes of the largest nodes that hold none of them, from left to right. */
export function inclusionsPath(indexes, hashes) {
  if (indexes.length === 0) return [treeHash(hashes)];
  if (hashes.length === 1) return [];
  const k = splitOf(hashes.length);
  const [left, right] = [indexes.filter((index) => index < k), indexes.filter((index) => index >= k)];
  return [
    ...inclusionsPath(left, hashes.slice(0, k)),
    ...inclusionsPath(
      right.map((index) => index - k),
      hashes.slice(k),
    ),
  ];
}
