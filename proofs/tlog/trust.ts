// This folder implements the C2SP specifications for transparency logs: notes, keys, checkpoints, cosignatures,
// policies, proofs, tiles and the witness protocol. It knows nothing of anchors or chains. Start at `verifyCheckpoint`
// below.
// A `parse…` function checks only the form. Nothing is trusted until it has been checked against a policy.

import { AnchorlogError, quote } from '../errors.js';
import { shellWord } from '../shell-word.js';
import { parseCheckpoint, type Checkpoint, type CheckpointNote } from './checkpoint.js';
import type { SignatureCheck } from './keys.js';
import { checkSignatures, cosignatureTime } from './note.js';
import { logKeys, meetsQuorum, type Policy, type PolicyWitness } from './policy.js';

const MAX_ADVISED_ORIGIN = 255;

export interface Cosigner {
  witness: PolicyWitness;
  /** Unix seconds on the witness's clock; 0 if it does not claim that this was the largest tree it had seen. */
  time: number;
}

/** A checkpoint that a log of the policy signed, with those of the policy's witnesses that cosigned it. */
export interface CheckedCheckpoint extends Checkpoint {
  cosigners: Cosigner[];
}

/**
 * Checks that a log of the policy signed the checkpoint, and finds its cosigners. It does not require a quorum.
 * @throws `unknown-log` or `bad-signature`
 */
export function checkLogSignature(
  checkpoint: CheckpointNote,
  policy: Policy,
  check?: SignatureCheck,
): CheckedCheckpoint {
  const { origin, size, root } = checkpoint;
  const keys = logKeys(policy, origin);
  if (keys.length === 0) throw unknownLog(checkpoint, policy);
  const signed = checkSignatures(checkpoint, [...keys, ...policy.witnesses.map(({ key }) => key)], check);
  if (!keys.some((key) => signed.has(key))) {
    throw new AnchorlogError('bad-signature', `the checkpoint is not signed by the policy's key for ${quote(origin)}`);
  }
  const cosigners = policy.witnesses.flatMap((witness) => {
    const signature = signed.get(witness.key);
    return signature ? [{ witness, time: Number(cosignatureTime(signature)) }] : [];
  });
  return { origin, size, root, cosigners };
}

function unknownLog({ origin, signatures }: CheckpointNote, policy: Policy): AnchorlogError {
  const problem = `the policy lists no log called ${quote(origin)}`;
  const log = policy.logs.find(({ key }) =>
    signatures.some(({ name, keyId }) => name === key.name && keyId === key.id),
  );
  if (!log || origin.length > MAX_ADVISED_ORIGIN) return new AnchorlogError('unknown-log', problem);
  const alone = policy.logs.every(({ key }) => key.name === log.key.name) ? '' : ' and a policy with no other log';
  const advice = `If you know that key to sign for this origin, give --origin ${shellWord(origin)}${alone}`;
  return new AnchorlogError(
    'unknown-log',
    `${problem}, but the checkpoint names its key ${quote(log.key.name)}. ${advice}`,
  );
}

/** `verifyCheckpoint` for a checkpoint that is already parsed. @throws `unknown-log`, `bad-signature` or `no-quorum` */
export function checkWitnessed(checkpoint: CheckpointNote, policy: Policy): CheckedCheckpoint {
  const checked = checkLogSignature(checkpoint, policy);
  requireQuorum(
    policy,
    checked.cosigners.map(({ witness }) => witness),
  );
  return checked;
}

/** @throws `no-quorum` */
export function requireQuorum(policy: Policy, cosigners: readonly PolicyWitness[]): void {
  if (meetsQuorum(policy, cosigners)) return;
  const names = cosigners.map(({ name }) => name).join(', ') || 'none of them';
  throw new AnchorlogError('no-quorum', `the policy's quorum of witnesses is not met: ${names} cosigned`);
}

/**
 * Checks that a log of the policy signed the checkpoint and that its quorum cosigned it.
 * @throws `malformed`, `unknown-log`, `bad-signature` or `no-quorum`
 */
export function verifyCheckpoint(signed: string, policy: Policy): CheckedCheckpoint {
  return checkWitnessed(parseCheckpoint(signed), policy);
}
