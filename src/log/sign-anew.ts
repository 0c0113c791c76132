import { formatNote, parseNote, signNote, type Signer } from '../../proofs/tlog/note.js';
import type { Commit, Write } from '../store/store.js';
import { checkpointWrite, loadCheckpoint, requireOfTree } from '../tree/checkpoints.js';
import type { Tree } from '../tree/tree.js';

/** A cosignature is longer, since it holds a time. */
const NOTE_SIGNATURE_BYTES = 64;

/** Gives the stored checkpoints the signatures of today's keys. Their trees and cosignatures stay as they are. */
export async function signAnew(tree: Tree, signer: Signer, commit: Commit): Promise<void> {
  const { store, layout } = tree;
  const writes: Write[] = [];
  for (const key of [layout.latestCheckpoint(), layout.publishedCheckpoint()]) {
    const stored = await loadCheckpoint(store, key);
    if (!stored) continue;
    await requireOfTree(tree, stored);
    const signaturesOf = (note: string): ReturnType<typeof parseNote>['signatures'] =>
      parseNote(note, 'the checkpoint').signatures;
    const cosignatures = signaturesOf(stored.note).filter(({ bytes }) => bytes.length !== NOTE_SIGNATURE_BYTES);
    const { text } = stored;
    const note = formatNote({ text, signatures: [...signaturesOf(signNote(text, signer)), ...cosignatures] });
    if (note !== stored.note) writes.push(checkpointWrite(key, { ...stored, note }));
  }
  if (writes.length > 0) await commit(writes);
}
