import { utf8ToBytes } from '../../../proofs/encoding.js';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { EMPTY_ROOT } from '../../../proofs/merkle/hash.js';
import { meetsQuorum, type Policy, type PolicyWitness } from '../../../proofs/tlog/policy.js';
import { formatAddCheckpoint } from '../../../proofs/tlog/witness-protocol.js';
import { formatNote, type Signer } from '../../../proofs/write/note.js';
import type { LogConfig } from '../config.js';
import { witnessesByUrl } from '../log.js';
import { httpTransport, transportTo, type Reply, type Transport } from '../publish/transport.js';
import { signCheckpoint } from '../sequence/sequencer.js';

const REFUSALS: Record<number, string> = { 403: 'lacks the key', 404: 'does not follow this log' };

/** Why a witness takes no checkpoint, if it does not. Its clock is in Unix seconds, and may be NaN. */
export interface Probe {
  problem?: string;
  status?: number;
  clock: number;
}

/**
 * Asks each witness that has a URL whether it has a key of `signer`, with a request that none can accept: the empty
 * tree, as following one of size 1. A mirror that accepted it would believe that it has seen the log begin. A witness
 * checks the signature before the sizes, so it has the key if it answers 400, and 403 to the same without a signature.
 */
export async function probeWitnesses(
  signer: Signer,
  policy: Policy,
  config: LogConfig,
): Promise<Map<PolicyWitness, Probe>> {
  const { text, note } = await signCheckpoint({ size: 0, root: EMPTY_ROOT }, signer);
  const unsigned = formatNote({ text, signatures: [{ name: 'nobody', keyId: '00000000', bytes: new Uint8Array(64) }] });
  const stop = new AbortController();
  const connect = (url: URL): Transport => httpTransport(url, config.witness_timeout_seconds * 1000, stop.signal);

  async function probe(call: Transport): Promise<Probe> {
    const offer = (checkpoint: string): Promise<Reply> =>
      call('add-checkpoint', utf8ToBytes(formatAddCheckpoint(1, [], checkpoint)));
    const { status, date = '' } = await offer(note);
    const clock = Date.parse(date) / 1000;
    if ([400, 409].includes(status) && (await offer(unsigned)).status === 403) return { clock };
    return { problem: REFUSALS[status] ?? `answered ${status}`, status, clock };
  }

  const asking = Array.from(witnessesByUrl(policy), async ([url, witnesses]) => {
    const found = await probe(transportTo(url, witnesses, config, connect)).catch((error: unknown) => {
      return { problem: `cannot be reached (${messageOf(error)})`, clock: NaN };
    });
    return witnesses.map((witness) => [witness, found] as const);
  });
  return new Map((await Promise.all(asking).finally(() => stop.abort())).flat());
}

/** Refuses unless a quorum has the log's next key. A witness with no URL cannot be asked, and is taken to have it. */
export async function requireQuorumHasKey(next: Signer, policy: Policy, config: LogConfig): Promise<void> {
  if (policy.quorum === 'none') return;
  const probes = await probeWitnesses(next, policy, config);
  const having = policy.witnesses.filter((witness) => !probes.get(witness)?.problem);
  if (meetsQuorum(policy, having)) return;
  const problems = [...probes].flatMap(([{ name }, { problem }]) => (problem ? `${name} ${problem}` : [])).join('; ');
  const advice = 'A witness that follows a log list never takes a new key from it, so ask its operator';
  throw new AnchorlogError('no-quorum', `no quorum is known to have the new key: ${problems}. ${advice}`);
}
