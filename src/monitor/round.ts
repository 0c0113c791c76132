import { parseCheckpoint } from '../../proofs/tlog/checkpoint.js';
import { logKeys } from '../../proofs/tlog/policy.js';
import type { CheckedCheckpoint } from '../../proofs/tlog/trust.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { formatNote } from '../../proofs/write/note.js';
import { inWords, type StatusClient } from '../client/status-client.js';
import type { Clock } from '../time/clock.js';
import type { Findings } from './findings.js';
import { memoryOf, type Signed, type State } from './state.js';
import type { TileProver } from './tile-prover.js';

/** tlog-tiles lets a checkpoint be cached for a few seconds. */
const CACHE_SECONDS = 10;

/** What the steps of one look at the log share. */
export interface Round {
  client: StatusClient;
  state: State;
  findings: Findings;
  prover: TileProver;
  clock: Clock;
  wait(seconds: number): Promise<void>;
  stop?: AbortSignal;
}

export type Seen = Signed & CheckedCheckpoint;

/** Drops the signatures that the policy does not know, so that nobody can pad the state. @throws unless the log signed. */
export function checkSeen({ client }: Round, note: string): Seen {
  const checked = inWords(() => client.checker.checkCheckpoint(note));
  const { text, signatures } = parseCheckpoint(note);
  const keys = [
    ...logKeys(client.checker.policy, client.checker.origin),
    ...client.checker.policy.witnesses.map(({ key }) => key),
  ];
  const known = keys.flatMap(
    (key) => signatures.find(({ name, keyId }) => name === key.name && keyId === key.id) ?? [],
  );
  return { ...checked, note: formatNote({ text, signatures: known }) };
}

/** An answer on a smaller tree than the server showed before is asked for again, once no cache can explain it. */
export async function askPastCaches<T>(
  round: Round,
  server: Server,
  ask: () => Promise<T>,
  sizeOf: (answer: T) => number,
): Promise<T> {
  const { shown } = memoryOf(round.state, server);
  const answer = await ask();
  if (!shown || sizeOf(answer) >= shown.checkpoint.size) return answer;
  await round.wait(Math.min(CACHE_SECONDS, Math.max(0, shown.since + CACHE_SECONDS - round.clock())));
  // A wait that was cut short has outlasted no cache.
  round.stop?.throwIfAborted();
  return ask();
}

/** @param statement the status or roster that was signed on `seen`, if one was. */
export async function checkRollback(round: Round, server: Server, seen: Signed, statement?: object): Promise<void> {
  const { shown } = memoryOf(round.state, server);
  if (!shown || seen.size >= shown.checkpoint.size) return;
  const act = statement ? 'answers from' : 'serves';
  const detail = `it ${act} a tree of size ${seen.size}, after one of size ${shown.checkpoint.size}`;
  const evidence = { earlier: shown.checkpoint.note, earlier_seen: shown.since, checkpoint: seen.note, ...statement };
  await round.findings.accuse('rollback', server, detail, evidence);
}
