import { messageOf } from '../../../proofs/errors.js';
import { isJsonObject } from '../../../proofs/json/strict.js';
import { checkConsistency, isSameTree } from '../../../proofs/merkle/check.js';
import type { Policy, PolicyWitness } from '../../../proofs/tlog/policy.js';
import { parsePath } from '../../../proofs/tlog/proof-text.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { Endpoint } from '../../client/http.js';
import { logUrlIn, mirrorUrl } from '../../client/sources.js';
import { checkpointAt, httpOptions, type Held, type Visit } from './server.js';

/** `forked` takes two roots of one size. A proof that fails shows only that its sender is at fault. */
export type Agreement = 'same' | 'consistent' | 'forked' | 'bad-proof' | 'no-proof';

/** The latest checkpoint of one of the policy's parties, fetched from that party and checked. */
export type Peer = { name: string; isWitness: boolean } & (
  { silence: string } | { size: number; cosignedAt?: number; agreement?: Agreement }
);

/** The witnesses, and then the log. @param here a checkpoint that the log signed, to hold theirs against. */
export function askPeers(policy: Policy, visit: Visit, here?: Held): Promise<Peer[]> {
  return Promise.all([...policy.witnesses, undefined].map((witness) => askPeer(witness, policy, visit, here)));
}

async function askPeer(witness: PolicyWitness | undefined, policy: Policy, visit: Visit, here?: Held): Promise<Peer> {
  const origin = visit.origin!;
  const peer = { name: witness?.name ?? origin, isWitness: witness !== undefined };
  try {
    const isAtLog = here?.url === visit.server;
    const url = witness
      ? witness.url && mirrorUrl(witness.url, origin)
      : (logUrlIn(policy, origin) ?? (isAtLog ? visit.server : undefined));
    if (!url) return { ...peer, silence: 'the policy gives no address for it' };
    const checkpoint = await checkpointAt(url, visit);
    const own = checkLogSignature(checkpoint, policy).cosigners.find((one) => one.witness === witness);
    if (witness && !own) return { ...peer, silence: 'the checkpoint at its address lacks its cosignature' };
    const agreement = here && (await compare(here, { url, checkpoint }, visit));
    return { ...peer, size: checkpoint.size, cosignedAt: own?.time || undefined, agreement };
  } catch (error) {
    return { ...peer, silence: messageOf(error) };
  }
}

async function compare(one: Held, other: Held, visit: Visit): Promise<Agreement> {
  const [{ checkpoint: older }, { checkpoint: newer, url }] =
    one.checkpoint.size < other.checkpoint.size ? [one, other] : [other, one];
  if (older.size === newer.size) return isSameTree(older, newer) ? 'same' : 'forked';
  if (older.size === 0) return 'consistent';
  try {
    const query = { from: older.size, to: newer.size };
    const answer = await new Endpoint(url, httpOptions(visit)).json('v1/consistency', { query });
    if (!isJsonObject(answer) || !Array.isArray(answer.path)) return 'no-proof';
    return checkConsistency(older, newer, parsePath(answer.path.map(String), 'the path')) ? 'consistent' : 'bad-proof';
  } catch {
    return 'no-proof';
  }
}
