import { counted } from '../../../proofs/counted.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { parseCheckpoint, type CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Tree } from '../../tree/tree.js';

const foreign = (why: string): AnchorlogError =>
  new AnchorlogError('bucket-foreign', `nothing is written to the bucket, because its checkpoint ${why}`);

/** The size of the bucket's checkpoint. @throws `bucket-foreign` unless it is of this tree. */
export async function sizeOfOwn(note: string, tree: Tree, published: SignedCheckpoint): Promise<number> {
  let held: CheckpointNote;
  try {
    held = parseCheckpoint(note);
  } catch {
    throw foreign('cannot be read as one');
  }
  const { origin, size, root } = held;
  if (origin !== published.origin) throw foreign('is of another log');
  if (size > tree.size) throw foreign(`has ${counted(size, 'leaf', 'leaves')}, and this log has ${tree.size}`);
  if (!(await tree.extends({ size, root }))) throw foreign(`is of another tree of size ${size}`);
  // Every log begins with the empty tree, so there only the key tells two of one origin apart.
  if (size === 0 && !sharesLogKey(held, parseCheckpoint(published.note))) throw foreign("bears another log's key");
  return size;
}

function sharesLogKey(held: CheckpointNote, { origin, signatures }: CheckpointNote): boolean {
  const keyIds = signatures.filter(({ name }) => name === origin).map(({ keyId }) => keyId);
  return held.signatures.some(({ name, keyId }) => name === origin && keyIds.includes(keyId));
}
