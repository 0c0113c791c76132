import { messageOf } from '../../../proofs/errors.js';
import { meetsQuorum, type PolicyWitness } from '../../../proofs/tlog/policy.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { askPeers, type Peer } from './peers.js';
import type { Held, Visit } from './server.js';

/** What the person's policy makes of a checkpoint. */
export type Standing =
  { kind: 'unchecked' } | { kind: 'refused'; why: string } | { kind: 'signed' | 'witnessed'; cosigners: string[] };

/** A witness's copy bears only its own cosignature, so the others are asked whether their trees hold this one. */
export async function weigh(here: Held, visit: Visit): Promise<{ standing: Standing; peers: Peer[] }> {
  const { policy } = visit;
  if (!policy) return { standing: { kind: 'unchecked' }, peers: [] };
  let onCopy: PolicyWitness[];
  try {
    onCopy = checkLogSignature(here.checkpoint, policy).cosigners.map(({ witness }) => witness);
  } catch (error) {
    return { standing: { kind: 'refused', why: messageOf(error) }, peers: await askPeers(policy, visit) };
  }

  const peers = await askPeers(policy, visit, here);
  const heard = peers.filter((peer) => 'size' in peer);
  const rival = heard.find(({ agreement }) => agreement === 'forked' || agreement === 'bad-proof');
  if (rival) {
    const why =
      rival.agreement === 'forked'
        ? `this checkpoint does not fit the one that ${rival.name} has, though the log signed both`
        : `the proof that this checkpoint fits the one that ${rival.name} has is false`;
    return { standing: { kind: 'refused', why }, peers };
  }
  const holders = heard
    .filter(({ isWitness, size, agreement }) => isWitness && size >= here.checkpoint.size && agreement !== 'no-proof')
    .map(({ name }) => name);
  const witnesses = policy.witnesses.filter((witness) => onCopy.includes(witness) || holders.includes(witness.name));
  const kind = policy.quorum !== 'none' && meetsQuorum(policy, witnesses) ? 'witnessed' : 'signed';
  return { standing: { kind, cosigners: witnesses.map(({ name }) => name) }, peers };
}
