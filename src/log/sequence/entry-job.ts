import { isReservedLeaf } from '../../../proofs/anchor/leaf.js';
import { MAX_LEAF_BYTES } from '../../../proofs/tlog/entry-bundle.js';
import { badRequest, Problem } from '../../service/http/problem.js';
import { toLeaf, type Leaf } from '../../tree/leaf.js';
import type { Job } from './sequencer.js';

function entryLeaf(bytes: Uint8Array, position: number): Leaf {
  if (bytes.length === 0) throw badRequest(`entry ${position} is empty`);
  if (bytes.length > MAX_LEAF_BYTES) {
    throw new Problem(413, 'too-large', `entry ${position} is longer than ${MAX_LEAF_BYTES} bytes`);
  }
  if (isReservedLeaf(bytes)) throw new Problem(422, 'reserved-entry', `entry ${position} starts like an anchor`);
  return toLeaf(bytes, true);
}

/**
 * Returns a job that logs public entries, and whose result is their leaf indexes. An entry that is already in the log
 * gets its existing index.
 */
export function entryJob(entries: readonly Uint8Array[], tenant?: string): Job<number[]> {
  const candidates = entries.map(entryLeaf);
  return {
    tenant,
    items: entries.length,
    bytes: entries.reduce((total, { length }) => total + length, 0),
    opaque: candidates,
    apply(tree) {
      const leaves: Leaf[] = [];
      const placed = new Map<string, number>();
      const result = candidates.map((leaf) => {
        const index = tree.indexOf(leaf) ?? placed.get(leaf.hash) ?? tree.size + leaves.push(leaf) - 1;
        placed.set(leaf.hash, index);
        return index;
      });
      return { leaves, result };
    },
  };
}
