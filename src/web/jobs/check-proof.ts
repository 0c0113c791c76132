import { SIGN1_TAG } from '../../../proofs/cose/sign1.js';
import { parseUtf8 } from '../../../proofs/encoding.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { MAX_RECORD_PROOF_BYTES } from '../../../proofs/hosted/record-proof.js';
import { textProofReport } from '../../../proofs/report/any-proof.js';
import type { ProofReport } from '../../../proofs/report/proof.js';
import { withOrigin, type Policy } from '../../../proofs/tlog/policy.js';
import { readBytes } from './files.js';

interface ProofJob {
  file: File;
  policy: Policy;
  origin?: string;
  tenant?: string;
  chain?: string;
}

export async function checkProof({
  file,
  policy,
  origin,
  ...expected
}: ProofJob): Promise<ProofReport | { invalid: string }> {
  if (file.size > MAX_RECORD_PROOF_BYTES) throw new Error(`The file ${file.name} is too long to be a proof`);
  const bytes = await readBytes(file, file.name);
  if (bytes[0] === SIGN1_TAG) throw new Error('That is a COSE receipt. Check it with "anchorlog proof verify"');
  try {
    return textProofReport(parseUtf8(bytes, 'the proof'), withOrigin(policy, origin), expected);
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    return { invalid: error.message };
  }
}
