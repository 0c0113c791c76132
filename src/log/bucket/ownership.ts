import { counted } from '../../../proofs/counted.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { parseCheckpoint, type CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Tree } from '../../tree/tree.js';

const foreign = (why: string): AnchorlogError =>
  new AnchorlogError('bucket-foreign', `nothing is written to the bucket, because its checkpoint ${why}`);

/**
 * Checks that the bucket's checkpoint is of this log's tree, and returns its size.
 * @throws `bucket-foreign`
 */
export async function requireOwnCheckpoint(note: string, tree: Tree, published: SignedCheckpoint): Promise<number> {
  let inBucket: CheckpointNote;
  try {
    inBucket = parseCheckpoint(note);
  } catch {
    throw foreign('cannot be read as one');
  }
  const { origin, size, root } = inBucket;
  if (origin !== published.origin) throw foreign('is of another log');
  if (size > tree.size) throw foreign(`has ${counted(size, 'leaf', 'leaves')}, and this log has ${tree.size}`);
  if (!(await tree.extends({ size, root }))) throw foreign(`is of another tree of size ${size}`);
  // Every log begins with the same empty tree, so at size 0 only the key tells two logs of one origin apart.
  if (size === 0 && !sharesLogKey(inBucket, parseCheckpoint(published.note))) throw foreign("bears another log's key");
  return size;
}

function sharesLogKey(inBucket: CheckpointNote, { origin, signatures }: CheckpointNote): boolean {
  const keyIds = signatures.filter(({ name }) => name === origin).map(({ keyId }) => keyId);
  return inBucket.signatures.some(({ name, keyId }) => name === origin && keyIds.includes(keyId));
}
