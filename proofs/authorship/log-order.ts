import { equalBytes } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { checkProofPath, parseInclusionProof } from '../tlog/inclusion-proof.js';
import { meetsQuorum, type PolicyWitness } from '../tlog/policy.js';
import { checkWitnessed } from '../tlog/trust.js';
import { AnswerFault } from '../verdict/faults.js';
import type { StatementChecker } from '../verdict/statements.js';
import { formatNote } from '../write/note.js';
import { signedHeadEntry } from './signed-head.js';

// Proves where things are in the log. The order of leaves is the one clock that a signer cannot set.

/**
 * Returns the index of a signed head's entry in the log.
 * @throws unless the quorum cosigned a checkpoint of this log that includes the entry.
 */
export function verifyLoggedHead(checker: StatementChecker, note: string, proofText: string): number {
  const proof = parseInclusionProof(proofText);
  if (proof.checkpoint.origin !== checker.origin) throw new AnchorlogError('bad-proof', 'it is of another log');
  checkWitnessed(proof.checkpoint, checker.policy);
  checkProofPath(proof, signedHeadEntry(note));
  return proof.index;
}

/**
 * The lowest index at which the proofs show this leaf under a quorum of cosignatures, or undefined if there is none.
 * Cosignatures add up across proofs, because a mirror's proof bears only its own. Invalid proofs, and proofs of other
 * leaves, are ignored.
 */
export function provenIndex(
  checker: StatementChecker,
  leaf: Uint8Array,
  proofs: readonly string[],
): number | undefined {
  const vouchers = new Map<number, PolicyWitness[]>();
  for (const text of proofs) {
    try {
      const proof = parseInclusionProof(text);
      if (!proof.extra || !equalBytes(proof.extra, leaf)) continue;
      checkProofPath(proof);
      const { cosigners } = checker.checkCheckpoint(formatNote(proof.checkpoint));
      vouchers.set(proof.index, [...(vouchers.get(proof.index) ?? []), ...cosigners.map(({ witness }) => witness)]);
    } catch (error) {
      if (!(error instanceof AnchorlogError || error instanceof AnswerFault)) throw error;
    }
  }
  const proven = [...vouchers].filter(([, witnesses]) => meetsQuorum(checker.policy, [...new Set(witnesses)]));
  return proven.length > 0 ? Math.min(...proven.map(([index]) => index)) : undefined;
}
