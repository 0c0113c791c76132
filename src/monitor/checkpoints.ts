import { toBase64 } from '../../proofs/encoding.js';
import { malformed } from '../../proofs/errors.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { HttpError } from '../client/http.js';
import { askPastCaches, checkRollback, checkSeen, type Round, type Seen } from './round.js';
import { memoryOf, type Signed } from './state.js';

const NO_SUCH_ROUTE = new Set([404, 405, 410, 501]);

export function lacksRoute(error: unknown): boolean {
  return error instanceof HttpError && NO_SUCH_ROUTE.has(error.status);
}

/** A key that no quorum needs, and whose server cosigns with another of the policy's keys, has been rotated out. */
export function isRetired({ groups, quorum }: Policy, { witness }: Server, served: Map<Server, Seen>): boolean {
  if (!witness?.url || quorum === witness.name || groups.some(({ members }) => members.includes(witness.name)))
    return false;
  const cosigners = [...served.values()].flatMap((seen) => seen.cosigners);
  return cosigners.some((other) => other.witness !== witness && other.witness.url === witness.url);
}

/** What each server serves now, held against what it and the others served before. */
export async function followCheckpoints(round: Round): Promise<Map<Server, Seen>> {
  const { client, state } = round;
  const answers = await Promise.all(client.checker.servers.map((server) => fetchCheckpoint(round, server)));
  const served = new Map(
    client.checker.servers.flatMap((server, at) => (answers[at] ? [[server, answers[at]] as const] : [])),
  );
  for (const [server, { size }] of served) round.prover.sizes.set(server, size);

  for (const [server, seen] of served) {
    const memory = memoryOf(state, server);
    if (server.witness && !seen.cosigners.some(({ witness }) => witness === server.witness)) {
      if (isRetired(client.checker.policy, server, served)) continue;
      round.findings.unreachable(server, malformed('the checkpoint that it serves lacks its cosignature'));
    } else {
      await checkRollback(round, server, seen);
      if (seen.size > (memory.shown?.checkpoint.size ?? -1)) memory.shown = { checkpoint: seen, since: round.clock() };
    }
  }
  // The log is first, so the head starts at a tree whose tiles are out.
  for (const server of client.checker.servers) {
    const seen = served.get(server);
    const memory = memoryOf(state, server);
    const standing = seen && (await holdAgainstHead(round, server, seen));
    if (memory.unproven && (await holdAgainstHead(round, server, memory.unproven.checkpoint)) !== 'unproven') {
      delete memory.unproven;
    }
    if (standing === 'unproven') await putOff(round, server, seen!);
  }
  return served;
}

async function fetchCheckpoint(round: Round, server: Server): Promise<Seen | undefined> {
  if (server.witness && !round.client.hasSource(server)) return undefined;
  try {
    const ask = async (): Promise<Seen> => checkSeen(round, await round.client.sourceOf(server).checkpoint());
    return await askPastCaches(round, server, ask, ({ size }) => size);
  } catch (error) {
    // tlog-witness needs no such route. One that was there and is gone is another matter.
    const isOptional = server.witness && lacksRoute(error) && !memoryOf(round.state, server).shown;
    if (!isOptional) round.findings.unreachable(server, error);
    return undefined;
  }
}

/** @returns whether the checkpoint is proven to be of the one history. */
export async function admit(round: Round, server: Server, seen: Signed): Promise<boolean> {
  const standing = await holdAgainstHead(round, server, seen);
  if (standing === 'unproven') await putOff(round, server, seen);
  return standing === 'consistent';
}

/** A witness may be ahead of all published tiles, so its checkpoint is kept for a later round. */
async function putOff(round: Round, server: Server, seen: Signed): Promise<void> {
  for (const other of round.client.checker.servers) {
    const waiting = memoryOf(round.state, other).unproven?.checkpoint;
    if (waiting?.size === seen.size) await compare(round, server, seen, waiting);
  }
  memoryOf(round.state, server).unproven ??= { checkpoint: seen, since: round.clock() };
}

type Standing = 'consistent' | 'forked' | 'unproven';

async function holdAgainstHead(round: Round, server: Server, seen: Signed): Promise<Standing> {
  const head = (round.state.head ??= seen);
  const standing = await compare(round, server, seen, head);
  if (standing === 'consistent' && seen.size > head.size) round.state.head = seen;
  return standing;
}

async function compare(round: Round, server: Server, seen: Signed, known: Signed): Promise<Standing> {
  const [older, newer] = seen.size < known.size ? [seen, known] : [known, seen];
  const fork = await round.prover.findFork(older, newer, server).catch(() => 'unproven' as const);
  if (fork === 'unproven') return fork;
  if (!fork) return 'consistent';
  const detail = `the log signed both the tree of size ${seen.size} shown here and one of size ${known.size} that contradicts it`;
  const evidence = { older: older.note, newer: newer.note, root: toBase64(fork.hash), path: fork.path.map(toBase64) };
  await round.findings.accuse('split-view', server, detail, evidence);
  return 'forked';
}
