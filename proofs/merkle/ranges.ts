import { isCount } from '../encoding.js';

// Which hashes make up a proof. Sizes go up to 2^53-1, so there are no 32-bit shifts here.

/** The leaves from `start`, inclusive, to `end`, exclusive. */
export interface Range {
  start: number;
  end: number;
}

/** The smallest power of two that is at least `count`. */
function nextPowerOfTwo(count: number): number {
  let power = 1;
  while (power < count) power *= 2;
  return power;
}

/**
 * Whether the range is a subtree of a tree of `size` leaves, by "Definition of a Subtree" in
 * draft-ietf-plants-merkle-tree-certs. Empty ranges are excluded, since they prove nothing.
 */
export function isSubtree({ start, end }: Range, size: number): boolean {
  return [start, end, size].every(isCount) && start < end && end <= size && start % nextPowerOfTwo(end - start) === 0;
}

/**
 * The ranges whose hashes prove that a subtree is part of the tree of `size` leaves, from the bottom up.
 *
 * Walk down from the root towards the subtree's last leaf, noting each sibling, to the first node that lies wholly in
 * the subtree. If that node is the subtree, the checker has its hash already; if not, it is the proof's first hash.
 * For one leaf this is PATH of RFC 9162 section 2.1.3.1, and for a subtree that starts at 0, PROOF of section 2.1.4.1.
 */
export function proofRanges(subtree: Range, size: number): Range[] {
  const ranges: Range[] = [];
  let node: Range = { start: 0, end: size };
  while (node.start < subtree.start || node.end > subtree.end) {
    const middle = node.start + nextPowerOfTwo(node.end - node.start) / 2;
    const left = { start: node.start, end: middle };
    const right = { start: middle, end: node.end };
    ranges.push(subtree.end <= middle ? right : left);
    node = subtree.end <= middle ? left : right;
  }
  if (node.start !== subtree.start) ranges.push(node);
  return ranges.reverse();
}

/** The perfect subtrees that make up a subtree, the largest first. Each spans 2^height leaves. */
export function perfectSubtrees({ start, end }: Range): { height: number; index: number }[] {
  const nodes = [];
  for (let next = start; next < end;) {
    let [height, span] = [0, 1];
    for (; 2 * span <= end - next; span *= 2) height++;
    nodes.push({ height, index: next / span });
    next += span;
  }
  return nodes;
}

/**
 * Splits the tree of `size` leaves into some single leaves and the largest nodes that hold none of them, and joins these
 * up to the root. The hashes of those nodes, from left to right, prove all the leaves at once.
 * @param indexes the leaves, which must rise and be in the tree.
 */
export function joinAroundLeaves<T>(
  indexes: readonly number[],
  size: number,
  parts: { leaf(slot: number): T; node(range: Range): T; join(left: T, right: T): T },
): T {
  let slot = 0;
  const walk = (start: number, end: number): T => {
    if ((indexes[slot] ?? size) >= end) return parts.node({ start, end });
    if (end - start === 1) return parts.leaf(slot++);
    const middle = start + nextPowerOfTwo(end - start) / 2;
    return parts.join(walk(start, middle), walk(middle, end));
  };
  return walk(0, size);
}
