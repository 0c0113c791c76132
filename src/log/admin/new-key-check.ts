import { utf8ToBytes } from '../../../proofs/encoding.js';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { EMPTY_ROOT } from '../../../proofs/merkle/hash.js';
import { meetsQuorum, type Policy } from '../../../proofs/tlog/policy.js';
import { formatAddCheckpoint } from '../../../proofs/tlog/witness-protocol.js';
import type { Signer } from '../../../proofs/write/note.js';
import type { LogConfig } from '../config.js';
import { witnessesByUrl } from '../log.js';
import { httpTransport, transportTo, type Transport } from '../publish/transport.js';
import { signCheckpoint } from '../sequence/sequencer.js';

/**
 * Refuses unless a quorum accepts checkpoints that only the new key has signed. It asks with the empty tree, which
 * every tree extends. A witness checks the signature before the size, so a 409 means that it has the key. One with no
 * URL cannot be asked, and is taken to have it.
 */
export async function requireQuorumHasKey(next: Signer, policy: Policy, config: LogConfig): Promise<void> {
  if (policy.quorum === 'none') return;
  const body = utf8ToBytes(formatAddCheckpoint(0, [], signCheckpoint({ size: 0, root: EMPTY_ROOT }, next).note));
  const stop = new AbortController();
  const connect = (url: URL): Transport => httpTransport(url, config.witness_timeout_seconds * 1000, stop.signal);
  const asking = Array.from(witnessesByUrl(policy), async ([url, witnesses]) => {
    const call = transportTo(url, witnesses, config, connect);
    const problem = await call('add-checkpoint', body).then(
      ({ status }) => ([200, 409].includes(status) ? undefined : status === 403 ? 'lacks it' : `answered ${status}`),
      (error: unknown) => `cannot be asked (${messageOf(error)})`,
    );
    return problem ? witnesses.map((witness) => [witness, problem] as const) : [];
  });
  const lacking = new Map((await Promise.all(asking).finally(() => stop.abort())).flat());
  if (
    meetsQuorum(
      policy,
      policy.witnesses.filter((witness) => !lacking.has(witness)),
    )
  )
    return;
  const problems = Array.from(lacking, ([{ name }, problem]) => `${name} ${problem}`).join('; ');
  const advice = 'A witness that follows a log list never takes a new key from it, so ask its operator';
  throw new AnchorlogError('no-quorum', `no quorum is known to have the new key: ${problems}. ${advice}`);
}
