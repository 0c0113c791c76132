import { isReservedLeaf } from '../../proofs/anchor/leaf.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { MAX_LEAF_BYTES } from '../../proofs/tlog/tiles.js';
import { badRequest, Problem } from '../service/problem.js';
import { mapKey } from '../store/keys.js';
import type { Leaf } from '../tree/draft.js';
import type { Job } from './sequencer.js';

function toLeaf(bytes: Uint8Array, position: number): Leaf {
  if (bytes.length === 0) throw badRequest(`entry ${position} is empty`);
  if (bytes.length > MAX_LEAF_BYTES) {
    throw new Problem(413, 'too-large', `entry ${position} is longer than ${MAX_LEAF_BYTES} bytes`);
  }
  if (isReservedLeaf(bytes)) throw new Problem(422, 'reserved-entry', `entry ${position} starts like an anchor`);
  return { bytes, hash: leafHash(bytes) };
}

/** Logs public entries, identical ones once, and gives their indexes. */
export function entryJob(entries: readonly Uint8Array[], tenant?: string): Job<number[]> {
  const candidates = entries.map(toLeaf);
  return {
    tenant,
    items: entries.length,
    bytes: entries.reduce((total, { length }) => total + length, 0),
    hashes: candidates.map(({ hash }) => hash),
    turn(tree) {
      const leaves: Leaf[] = [];
      const placed = new Map<string, number>();
      const result = candidates.map((leaf) => {
        const key = mapKey(leaf.hash);
        const index = tree.indexOf(leaf.hash) ?? placed.get(key) ?? tree.size + leaves.push(leaf) - 1;
        placed.set(key, index);
        return index;
      });
      return { leaves, result };
    },
  };
}
