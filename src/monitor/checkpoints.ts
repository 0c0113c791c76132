import { toBase64 } from '../../proofs/encoding.js';
import { malformed } from '../../proofs/errors.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { HttpError } from '../client/http.js';
import { askPastCaches, checkRollback, checkServedCheckpoint, type Round, type ServedCheckpoint } from './round.js';
import { serverStateIn, type SignedCheckpoint } from './state.js';

const NO_SUCH_ROUTE = new Set([404, 405, 410, 501]);

export function lacksRoute(error: unknown): boolean {
  return error instanceof HttpError && NO_SUCH_ROUTE.has(error.status);
}

/**
 * Whether a witness key has been rotated out: no quorum needs it, and its URL cosigns with another key of the policy.
 */
export function isRetired(
  { groups, quorum }: Policy,
  { witness }: Server,
  served: Map<Server, ServedCheckpoint>,
): boolean {
  if (!witness?.url || quorum === witness.name || groups.some(({ members }) => members.includes(witness.name)))
    return false;
  const cosigners = [...served.values()].flatMap((seen) => seen.cosigners);
  return cosigners.some((other) => other.witness !== witness && other.witness.url === witness.url);
}

/**
 * Fetches each server's checkpoint, and checks it for a rollback and for consistency with the head, which is the
 * largest checkpoint proven so far.
 * @returns the checkpoint that each server serves.
 */
export async function followCheckpoints(round: Round): Promise<Map<Server, ServedCheckpoint>> {
  const { client, state } = round;
  const answers = await Promise.all(client.checker.servers.map((server) => fetchCheckpoint(round, server)));
  const served = new Map(
    client.checker.servers.flatMap((server, at) => (answers[at] ? [[server, answers[at]] as const] : [])),
  );
  for (const [server, { size }] of served) round.prover.sizes.set(server, size);

  for (const [server, seen] of served) {
    const serverState = serverStateIn(state, server);
    if (server.witness && !seen.cosigners.some(({ witness }) => witness === server.witness)) {
      if (isRetired(client.checker.policy, server, served)) continue;
      round.findings.unreachable(server, malformed('the checkpoint that it serves lacks its cosignature'));
    } else {
      await checkRollback(round, server, seen);
      if (seen.size > (serverState.shown?.checkpoint.size ?? -1))
        serverState.shown = { checkpoint: seen, since: round.clock() };
    }
  }
  // The log is first in this list, so the first head is a tree whose tiles are published.
  for (const server of client.checker.servers) {
    const seen = served.get(server);
    const serverState = serverStateIn(state, server);
    const consistency = seen && (await compareWithHead(round, server, seen));
    if (
      serverState.unproven &&
      (await compareWithHead(round, server, serverState.unproven.checkpoint)) !== 'unproven'
    ) {
      delete serverState.unproven;
    }
    if (consistency === 'unproven') await keepUnproven(round, server, seen!);
  }
  return served;
}

async function fetchCheckpoint(round: Round, server: Server): Promise<ServedCheckpoint | undefined> {
  if (server.witness && !round.client.hasSource(server)) return undefined;
  try {
    const ask = async (): Promise<ServedCheckpoint> =>
      checkServedCheckpoint(round, await round.client.sourceOf(server).checkpoint());
    return await askPastCaches(round, server, ask, ({ size }) => size);
  } catch (error) {
    // tlog-witness does not require a checkpoint route, so a missing one is a finding only if the witness once had it.
    const neverHadRoute = server.witness && lacksRoute(error) && !serverStateIn(round.state, server).shown;
    if (!neverHadRoute) round.findings.unreachable(server, error);
    return undefined;
  }
}

/**
 * Whether a checkpoint is proven consistent with the head. One that cannot be checked yet is kept for a later round.
 */
export async function checkConsistent(round: Round, server: Server, seen: SignedCheckpoint): Promise<boolean> {
  const consistency = await compareWithHead(round, server, seen);
  if (consistency === 'unproven') await keepUnproven(round, server, seen);
  return consistency === 'consistent';
}

/**
 * Keeps a checkpoint for a later round, since a witness may be ahead of all published tiles. Two kept checkpoints of
 * the same size need no tiles, so they are compared at once.
 */
async function keepUnproven(round: Round, server: Server, seen: SignedCheckpoint): Promise<void> {
  for (const other of round.client.checker.servers) {
    const waiting = serverStateIn(round.state, other).unproven?.checkpoint;
    if (waiting?.size === seen.size) await compare(round, server, seen, waiting);
  }
  serverStateIn(round.state, server).unproven ??= { checkpoint: seen, since: round.clock() };
}

type Consistency = 'consistent' | 'forked' | 'unproven';

/** Compares a checkpoint with the head, and makes it the head if it is consistent and larger. */
async function compareWithHead(round: Round, server: Server, seen: SignedCheckpoint): Promise<Consistency> {
  const head = (round.state.head ??= seen);
  const consistency = await compare(round, server, seen, head);
  if (consistency === 'consistent' && seen.size > head.size) round.state.head = seen;
  return consistency;
}

/** Proves that one checkpoint extends the other, or reports a split view if the tiles prove that it does not. */
async function compare(
  round: Round,
  server: Server,
  seen: SignedCheckpoint,
  known: SignedCheckpoint,
): Promise<Consistency> {
  const [older, newer] = seen.size < known.size ? [seen, known] : [known, seen];
  const fork = await round.prover.findFork(older, newer, server).catch(() => 'unproven' as const);
  if (fork === 'unproven') return fork;
  if (!fork) return 'consistent';
  const detail = `the log signed both the tree of size ${seen.size} shown here and one of size ${known.size} that contradicts it`;
  const evidence = { older: older.note, newer: newer.note, root: toBase64(fork.hash), path: fork.path.map(toBase64) };
  await round.findings.misbehaviour('split-view', server, detail, evidence);
  return 'forked';
}
