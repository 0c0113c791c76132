import { utf8ToBytes } from '../../../proofs/encoding.js';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { EMPTY_ROOT } from '../../../proofs/merkle/hash.js';
import { meetsQuorum, type Policy, type PolicyWitness } from '../../../proofs/tlog/policy.js';
import { formatAddCheckpoint } from '../../../proofs/tlog/witness-protocol.js';
import type { Signer } from '../../../proofs/write/note.js';
import type { LogConfig } from '../config.js';
import { witnessesByUrl } from '../log.js';
import { httpTransport, transportTo, type Transport } from '../publish/transport.js';
import { signCheckpoint } from '../sequence/sequencer.js';

const REFUSALS: Record<number, string> = { 403: 'lacks the key', 404: 'does not follow this log' };

/** Either why a witness takes no checkpoint, or the size that it has. Its clock is in Unix seconds, and may be NaN. */
export type Probe = { problem: string; status?: number } | { problem?: undefined; size: number; clock: number };

/**
 * Asks each witness that has a URL whether it takes what `signer` signs. It offers the empty tree, which every tree
 * extends, so it needs no store. A witness checks the signature before the size, so a 409 means that it has the key.
 */
export async function probeWitnesses(
  signer: Signer,
  policy: Policy,
  config: LogConfig,
): Promise<Map<PolicyWitness, Probe>> {
  const body = utf8ToBytes(formatAddCheckpoint(0, [], signCheckpoint({ size: 0, root: EMPTY_ROOT }, signer).note));
  const stop = new AbortController();
  const connect = (url: URL): Transport => httpTransport(url, config.witness_timeout_seconds * 1000, stop.signal);
  const asking = Array.from(witnessesByUrl(policy), async ([url, witnesses]) => {
    const probe = await transportTo(
      url,
      witnesses,
      config,
      connect,
    )('add-checkpoint', body).then(
      ({ status, body, date = '' }): Probe => {
        const size = status === 200 ? 0 : status === 409 && /^\d+\n$/.test(body) ? Number(body) : undefined;
        if (size === undefined) return { problem: REFUSALS[status] ?? `answered ${status}`, status };
        return { size, clock: Date.parse(date) / 1000 };
      },
      (error: unknown): Probe => ({ problem: `cannot be reached (${messageOf(error)})` }),
    );
    return witnesses.map((witness) => [witness, probe] as const);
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
