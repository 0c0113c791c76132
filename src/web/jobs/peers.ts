import { messageOf } from '../../../proofs/errors.js';
import { isJsonObject } from '../../../proofs/json/strict.js';
import { checkConsistency, isSameTree } from '../../../proofs/merkle/check.js';
import { firstFew } from '../../../proofs/report/words.js';
import type { CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import type { Policy, PolicyWitness } from '../../../proofs/tlog/policy.js';
import { parsePath } from '../../../proofs/tlog/proof-text.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { Endpoint } from '../../client/http.js';
import { mirrorUrl } from '../../client/sources.js';
import { fetchCheckpoint, httpOptions, ownUrlOfLog, type FetchedCheckpoint, type ServerQuery } from './server.js';

/**
 * How a peer's checkpoint relates to the one shown. `forked` needs two different roots of the same size. A consistency
 * proof that fails is only `bad-proof`, since it shows no more than that its sender is at fault.
 */
export type Agreement = 'same' | 'consistent' | 'forked' | 'bad-proof' | 'no-proof';

/** The latest checkpoint of the log or of a witness, fetched from that server and checked, or why there is none. */
export type Peer = { name: string; isWitness: boolean } & (
  { silence: string } | { size: number; cosignedAt?: number; agreement?: Agreement }
);

/**
 * Fetches the checkpoint of each witness in the policy, and of the log, which comes last in the result.
 * @param reference a checkpoint that the log signed, with which theirs are compared.
 */
export function askPeers(policy: Policy, query: ServerQuery, reference?: FetchedCheckpoint): Promise<Peer[]> {
  return Promise.all([...policy.witnesses, undefined].map((witness) => askPeer(witness, policy, query, reference)));
}

async function askPeer(
  witness: PolicyWitness | undefined,
  policy: Policy,
  query: ServerQuery,
  reference?: FetchedCheckpoint,
): Promise<Peer> {
  const origin = query.origin!;
  const peer = { name: witness?.name ?? origin, isWitness: witness !== undefined };
  try {
    const url = witness ? witness.url && mirrorUrl(witness.url, origin) : ownUrlOfLog(query, reference?.url);
    if (!url) return { ...peer, silence: 'the policy gives no address for it' };
    const checkpoint = await fetchCheckpoint(url, query);
    const own = checkLogSignature(checkpoint, policy).cosigners.find((one) => one.witness === witness);
    if (witness && !own) return { ...peer, silence: describeOtherKey(witness, checkpoint) };
    const agreement = reference && (await compare(reference, { url, checkpoint }, query));
    return { ...peer, size: checkpoint.size, cosignedAt: own?.time || undefined, agreement };
  } catch (error) {
    return { ...peer, silence: messageOf(error) };
  }
}

function describeOtherKey({ key }: PolicyWitness, { origin, signatures }: CheckpointNote): string {
  const others = signatures.filter(({ name }) => name !== origin).map(({ name, keyId }) => `${name}+${keyId}`);
  const found = others.length > 0 ? `is cosigned by ${firstFew(others)}` : 'has no cosignature';
  const advice = 'Ask whoever gave you the policy whether its key or its address has changed';
  return `your policy has the key ${key.name}+${key.id} for it, but the checkpoint at its address ${found}. ${advice}`;
}

async function compare(one: FetchedCheckpoint, other: FetchedCheckpoint, query: ServerQuery): Promise<Agreement> {
  const [{ checkpoint: older }, { checkpoint: newer, url }] =
    one.checkpoint.size < other.checkpoint.size ? [one, other] : [other, one];
  if (older.size === newer.size) return isSameTree(older, newer) ? 'same' : 'forked';
  if (older.size === 0) return 'consistent';
  try {
    const sizes = { from: older.size, to: newer.size };
    const answer = await new Endpoint(url, httpOptions(query)).json('v1/consistency', { query: sizes });
    if (!isJsonObject(answer) || !Array.isArray(answer.path)) return 'no-proof';
    return checkConsistency(older, newer, parsePath(answer.path.map(String), 'the path')) ? 'consistent' : 'bad-proof';
  } catch {
    return 'no-proof';
  }
}
