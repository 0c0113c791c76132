import { messageOf } from '../../../proofs/errors.js';
import { meetsQuorum, type PolicyWitness } from '../../../proofs/tlog/policy.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { askPeers, type Peer } from './peers.js';
import type { FetchedCheckpoint, ServerQuery } from './server.js';

/** The result of checking a checkpoint against the user's policy. */
export type CheckpointTrust =
  { kind: 'unchecked' } | { kind: 'refused'; why: string } | { kind: 'signed' | 'witnessed'; cosigners: string[] };

/**
 * Checks a checkpoint against the user's policy. A witness's copy bears only its own cosignature, so each other witness
 * is asked for its checkpoint, and counts towards the quorum if its tree contains this one.
 */
export async function checkAgainstPolicy(
  fetched: FetchedCheckpoint,
  query: ServerQuery,
): Promise<{ trust: CheckpointTrust; peers: Peer[] }> {
  const { policy } = query;
  if (!policy) return { trust: { kind: 'unchecked' }, peers: [] };
  let cosignersOfCopy: PolicyWitness[];
  try {
    cosignersOfCopy = checkLogSignature(fetched.checkpoint, policy).cosigners.map(({ witness }) => witness);
  } catch (error) {
    return { trust: { kind: 'refused', why: messageOf(error) }, peers: await askPeers(policy, query) };
  }

  const peers = await askPeers(policy, query, fetched);
  const answered = peers.filter((peer) => 'size' in peer);
  const conflicting = answered.find(({ agreement }) => agreement === 'forked' || agreement === 'bad-proof');
  if (conflicting) {
    const why =
      conflicting.agreement === 'forked'
        ? `this checkpoint does not fit the one that ${conflicting.name} has, though the log signed both`
        : `the proof that this checkpoint fits the one that ${conflicting.name} has is false`;
    return { trust: { kind: 'refused', why }, peers };
  }
  const holders = answered
    .filter(
      ({ isWitness, size, agreement }) => isWitness && size >= fetched.checkpoint.size && agreement !== 'no-proof',
    )
    .map(({ name }) => name);
  const witnesses = policy.witnesses.filter(
    (witness) => cosignersOfCopy.includes(witness) || holders.includes(witness.name),
  );
  const kind = policy.quorum !== 'none' && meetsQuorum(policy, witnesses) ? 'witnessed' : 'signed';
  return { trust: { kind, cosigners: witnesses.map(({ name }) => name) }, peers };
}
