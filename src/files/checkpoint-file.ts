import { SIGN1_TAG } from '../../proofs/cose/sign1.js';
import { parseUtf8 } from '../../proofs/encoding.js';
import { malformed } from '../../proofs/errors.js';
import { parseCheckpoint } from '../../proofs/tlog/checkpoint.js';
import { CONSISTENCY_HEADER } from '../../proofs/tlog/consistency-proof.js';
import { INCLUSION_HEADER } from '../../proofs/tlog/inclusion-proof.js';
import { MAX_NOTE_LENGTH } from '../../proofs/tlog/note.js';
import { splitProofText } from '../../proofs/tlog/proof-text.js';
import { readSmallFile, withPathInErrors } from './files.js';

/**
 * Reads the signed note from a checkpoint file, or from the end of a proof file. It checks the form, but no signature.
 */
export async function readCheckpointFile(path: string): Promise<string> {
  const bytes = await readSmallFile(path, MAX_NOTE_LENGTH);
  return withPathInErrors(path, () => {
    if (bytes[0] === SIGN1_TAG)
      throw malformed('a COSE receipt holds no checkpoint; give a checkpoint or a text proof');
    const text = parseUtf8(bytes, 'the file');
    const isProof = [INCLUSION_HEADER, CONSISTENCY_HEADER].some((header) => text.startsWith(header));
    const note = isProof ? splitProofText(text, 'the proof').checkpoint : text;
    parseCheckpoint(note);
    return note;
  });
}
