import { proveInclusion } from '../../proofs/merkle/prove.js';
import { parseCheckpoint, type Checkpoint } from '../../proofs/tlog/checkpoint.js';
import { formatInclusionProof } from '../../proofs/tlog/inclusion-proof.js';
import { checkedWrite, getChecked } from '../store/checked.js';
import { haltAsDamaged, type StoreView, type Write } from '../store/store.js';
import type { Tree } from './tree.js';

export interface SignedCheckpoint extends Checkpoint {
  /** The checkpoint's body, which is what the signatures cover. */
  text: string;
  /** The text with its signature lines. */
  note: string;
}

export function checkpointWrite(key: Buffer, checkpoint: SignedCheckpoint | undefined): Write {
  return checkpoint ? checkedWrite(key, Buffer.from(checkpoint.note)) : { key, value: undefined };
}

export async function loadCheckpoint(store: StoreView, key: Buffer): Promise<SignedCheckpoint | undefined> {
  const note = (await getChecked(store, key))?.toString();
  if (note === undefined) return undefined;
  const { origin, size, root, text } = parseCheckpoint(note);
  return { origin, size, root, text, note };
}

/**
 * Checks that the checkpoint is of this tree, at its present size or an earlier one.
 * @throws `damaged`, and halts the store.
 */
export async function requireCheckpointInTree(tree: Tree, checkpoint: Checkpoint): Promise<void> {
  if (!(await tree.extends(checkpoint))) {
    throw haltAsDamaged(tree.store, `its tree does not match its own checkpoint of size ${checkpoint.size}`);
  }
}

/**
 * Builds the tlog-proof of a leaf under a checkpoint of this tree.
 * @param leaf the leaf's bytes, which saves a read. The caller must have checked them against the tree.
 */
export async function buildInclusionProof(
  tree: Tree,
  index: number,
  checkpoint: SignedCheckpoint,
  leaf?: Uint8Array,
): Promise<string> {
  const path = await proveInclusion(tree.readNode, index, checkpoint.size);
  return formatInclusionProof(leaf ?? (await tree.leaf(index)), index, path, checkpoint.note);
}
