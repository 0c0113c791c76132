import { utf8ToBytes } from '../../proofs/encoding.js';
import { isSameTree } from '../../proofs/merkle/check.js';
import { parseNote, type Signature } from '../../proofs/tlog/note.js';
import { formatNote, signersOf, signNote, type Signer } from '../../proofs/write/note.js';
import { checkWithNode } from '../crypto/ed25519.js';
import { withSnapshot, withWriteLock } from '../store/sharing.js';
import { haltAsDamaged, type Store, type Write } from '../store/store.js';
import {
  checkpointWrite,
  loadCheckpoint,
  requireCheckpointInTree,
  type SignedCheckpoint,
} from '../tree/checkpoints.js';
import type { Layout } from '../tree/layout.js';
import { Tree } from '../tree/tree.js';

/** The length of the log's own signatures. A cosignature is longer, since it includes a time. */
const NOTE_SIGNATURE_BYTES = 64;

export interface StoredLog {
  tree: Tree;
  latest: SignedCheckpoint;
  published: SignedCheckpoint | undefined;
}

/**
 * Loads the tree with its latest and published checkpoints. If the log's keys have changed in a rotation, it signs
 * those checkpoints again and stores them.
 * @throws `damaged` unless the tree is the one that the checkpoints sign.
 */
export function loadLog(store: Store, layout: Layout, signer: Signer): Promise<StoredLog> {
  const [latestKey, publishedKey] = [layout.latestCheckpoint(), layout.publishedCheckpoint()];
  return withWriteLock(store, async (commit) => {
    const { tree, latest, published } = await withSnapshot(store, async (view) => ({
      tree: await Tree.open(store, layout, view),
      latest: await loadCheckpoint(view, latestKey),
      published: await loadCheckpoint(view, publishedKey),
    }));
    for (const checkpoint of [latest, published]) if (checkpoint) await requireCheckpointInTree(tree, checkpoint);
    if (!latest || !isSameTree(latest, tree))
      throw haltAsDamaged(store, 'its tree is not the one that its checkpoint signs');

    const writes: Write[] = [];
    const renew = async (key: Buffer, stored: SignedCheckpoint): Promise<SignedCheckpoint> => {
      const renewed = await replaceLogSignatures(stored, signer);
      if (renewed.note !== stored.note) writes.push(checkpointWrite(key, renewed));
      return renewed;
    };
    const log = {
      tree,
      latest: await renew(latestKey, latest),
      published: published && (await renew(publishedKey, published)),
    };
    if (writes.length > 0) await commit(writes);
    return log;
  });
}

/**
 * Replaces the log's signatures on a checkpoint with those of its present keys, and keeps the cosignatures. It signs
 * only if they are not in place already, so that the log can start while its ssh-agent is away.
 */
async function replaceLogSignatures(checkpoint: SignedCheckpoint, signer: Signer): Promise<SignedCheckpoint> {
  const { text, note } = checkpoint;
  const signaturesOf = (signed: string): readonly Signature[] => parseNote(signed, 'the checkpoint').signatures;
  const isOwn = ({ bytes }: Signature): boolean => bytes.length === NOTE_SIGNATURE_BYTES;
  const stored = signaturesOf(note);
  const kept = signersOf(signer).map(({ key }) =>
    stored.find(
      (one) =>
        isOwn(one) && one.name === key.name && one.keyId === key.id && checkWithNode(one.bytes, utf8ToBytes(text), key),
    ),
  );
  const own = kept.every((one) => one !== undefined) ? kept : signaturesOf(await signNote(text, signer));
  return { ...checkpoint, note: formatNote({ text, signatures: [...own, ...stored.filter((one) => !isOwn(one))] }) };
}
