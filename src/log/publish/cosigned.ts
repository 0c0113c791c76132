import type { Signature } from '../../../proofs/tlog/note.js';
import type { PolicyWitness } from '../../../proofs/tlog/policy.js';
import { formatSignature } from '../../../proofs/write/note.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';

export interface Cosigned {
  witness: PolicyWitness;
  checkpoint: SignedCheckpoint;
  signature: Signature;
}

export function withCosignature({ checkpoint, signature }: Cosigned): SignedCheckpoint {
  return { ...checkpoint, note: checkpoint.note + formatSignature(signature) };
}
