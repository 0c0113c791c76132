import { isSameTree } from '../../proofs/merkle/check.js';
import { parseNote, type Signature } from '../../proofs/tlog/note.js';
import { formatNote, signNote, type Signer } from '../../proofs/write/note.js';
import { readAtOnce, takeTurn } from '../store/sharing.js';
import { damaged, type Store, type Write } from '../store/store.js';
import { checkpointWrite, loadCheckpoint, requireOfTree, type SignedCheckpoint } from '../tree/checkpoints.js';
import type { Layout } from '../tree/layout.js';
import { Tree } from '../tree/tree.js';

/** A cosignature is longer, since it holds a time. */
const NOTE_SIGNATURE_BYTES = 64;

export interface StoredLog {
  tree: Tree;
  latest: SignedCheckpoint;
  published: SignedCheckpoint | undefined;
}

/**
 * Reads the tree and its checkpoints, and stores those with the signatures of today's keys.
 * @throws `damaged` unless the tree is the one that they sign.
 */
export function loadLog(store: Store, layout: Layout, signer: Signer): Promise<StoredLog> {
  const [latestKey, publishedKey] = [layout.latestCheckpoint(), layout.publishedCheckpoint()];
  return takeTurn(store, async (commit) => {
    const { tree, latest, published } = await readAtOnce(store, async (view) => ({
      tree: await Tree.open(store, layout, view),
      latest: await loadCheckpoint(view, latestKey),
      published: await loadCheckpoint(view, publishedKey),
    }));
    for (const checkpoint of [latest, published]) if (checkpoint) await requireOfTree(tree, checkpoint);
    if (!latest || !isSameTree(latest, tree)) throw damaged(store, 'its tree is not the one that its checkpoint signs');

    const writes: Write[] = [];
    const renew = (key: Buffer, stored: SignedCheckpoint): SignedCheckpoint => {
      const renewed = signAnew(stored, signer);
      if (renewed.note !== stored.note) writes.push(checkpointWrite(key, renewed));
      return renewed;
    };
    const log = { tree, latest: renew(latestKey, latest), published: published && renew(publishedKey, published) };
    if (writes.length > 0) await commit(writes);
    return log;
  });
}

/** Its tree and its cosignatures stay as they are. */
function signAnew(checkpoint: SignedCheckpoint, signer: Signer): SignedCheckpoint {
  const { text, note } = checkpoint;
  const signaturesOf = (signed: string): readonly Signature[] => parseNote(signed, 'the checkpoint').signatures;
  const cosignatures = signaturesOf(note).filter(({ bytes }) => bytes.length !== NOTE_SIGNATURE_BYTES);
  const signatures = [...signaturesOf(signNote(text, signer)), ...cosignatures];
  return { ...checkpoint, note: formatNote({ text, signatures }) };
}
