import { parseCheckpoint } from '../../proofs/tlog/checkpoint.js';
import { logKeys } from '../../proofs/tlog/policy.js';
import type { CheckedCheckpoint } from '../../proofs/tlog/trust.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { formatNote } from '../../proofs/write/note.js';
import { withReadableErrors, type StatusClient } from '../client/status-client.js';
import type { Clock } from '../time/clock.js';
import type { Findings } from './findings.js';
import { serverStateIn, type SignedCheckpoint, type State } from './state.js';
import type { TileProver } from './tile-prover.js';

/** tlog-tiles lets a checkpoint be cached for a few seconds. */
const CACHE_SECONDS = 10;

/** The state that the steps of one round share. */
export interface Round {
  client: StatusClient;
  state: State;
  findings: Findings;
  prover: TileProver;
  clock: Clock;
  wait(seconds: number): Promise<void>;
  stop?: AbortSignal;
}

/** A checkpoint from a server, with its signatures checked. */
export type ServedCheckpoint = SignedCheckpoint & CheckedCheckpoint;

/**
 * Checks a checkpoint's signatures, and drops those from keys outside the policy, so that a server cannot bloat the
 * state file.
 * @throws unless the log signed it.
 */
export function checkServedCheckpoint({ client }: Round, note: string): ServedCheckpoint {
  const checked = withReadableErrors(() => client.checker.checkCheckpoint(note));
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

/**
 * Calls `ask`. If the answer is for a smaller tree than the server showed before, waits until no cache could explain
 * that, and asks again.
 */
export async function askPastCaches<T>(
  round: Round,
  server: Server,
  ask: () => Promise<T>,
  sizeOf: (answer: T) => number,
): Promise<T> {
  const { shown } = serverStateIn(round.state, server);
  const answer = await ask();
  if (!shown || sizeOf(answer) >= shown.checkpoint.size) return answer;
  await round.wait(Math.min(CACHE_SECONDS, Math.max(0, shown.since + CACHE_SECONDS - round.clock())));
  // If the wait was cut short, a cache could still explain the answer, so give up.
  round.stop?.throwIfAborted();
  return ask();
}

/**
 * Reports a rollback if `seen` is smaller than a checkpoint that the server showed before.
 * @param statement the status or roster that the server signed on `seen`, if any, for the evidence.
 */
export async function checkRollback(
  round: Round,
  server: Server,
  seen: SignedCheckpoint,
  statement?: object,
): Promise<void> {
  const { shown } = serverStateIn(round.state, server);
  if (!shown || seen.size >= shown.checkpoint.size) return;
  const verb = statement ? 'answers from' : 'serves';
  const detail = `it ${verb} a tree of size ${seen.size}, after one of size ${shown.checkpoint.size}`;
  const evidence = { earlier: shown.checkpoint.note, earlier_seen: shown.since, checkpoint: seen.note, ...statement };
  await round.findings.misbehaviour('rollback', server, detail, evidence);
}
