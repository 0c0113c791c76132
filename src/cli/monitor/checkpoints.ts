import { toBase64 } from '../../../proofs/encoding.js';
import { malformed } from '../../../proofs/errors.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { sourceOf, type Party } from '../../../proofs/verdict/parties.js';
import { HttpError } from '../../client/http.js';
import { askPastCaches, checkRollback, checkSeen, type Round, type Seen } from './round.js';
import { memoryOf, type Signed } from './state.js';

const NO_SUCH_ROUTE = new Set([404, 405, 410, 501]);

export function lacksRoute(error: unknown): boolean {
  return error instanceof HttpError && NO_SUCH_ROUTE.has(error.status);
}

/** A key that no quorum needs, and whose server cosigns with another of the policy's keys, has been rotated out. */
export function isRetired({ groups, quorum }: Policy, { witness }: Party, served: Map<Party, Seen>): boolean {
  if (!witness?.url || quorum === witness.name || groups.some(({ members }) => members.includes(witness.name)))
    return false;
  const cosigners = [...served.values()].flatMap((seen) => seen.cosigners);
  return cosigners.some((other) => other.witness !== witness && other.witness.url === witness.url);
}

/** What each party serves now, held against what it and the others served before. */
export async function followCheckpoints(round: Round): Promise<Map<Party, Seen>> {
  const { panel, state } = round;
  const answers = await Promise.all(panel.parties.map((party) => fetchCheckpoint(round, party)));
  const served = new Map(panel.parties.flatMap((party, at) => (answers[at] ? [[party, answers[at]] as const] : [])));
  for (const [party, { size }] of served) round.prover.sizes.set(party, size);

  for (const [party, seen] of served) {
    const memory = memoryOf(state, party);
    if (party.witness && !seen.cosigners.some(({ witness }) => witness === party.witness)) {
      if (isRetired(panel.policy, party, served)) continue;
      round.findings.unreachable(party, malformed('the checkpoint that it serves lacks its cosignature'));
    } else {
      await checkRollback(round, party, seen);
      if (seen.size > (memory.shown?.checkpoint.size ?? -1)) memory.shown = { checkpoint: seen, since: round.clock() };
    }
  }
  // The log is first, so the head starts at a tree whose tiles are out.
  for (const party of panel.parties) {
    const seen = served.get(party);
    const memory = memoryOf(state, party);
    const standing = seen && (await holdAgainstHead(round, party, seen));
    if (memory.unproven && (await holdAgainstHead(round, party, memory.unproven.checkpoint)) !== 'unproven') {
      delete memory.unproven;
    }
    if (standing === 'unproven') await putOff(round, party, seen!);
  }
  return served;
}

async function fetchCheckpoint(round: Round, party: Party): Promise<Seen | undefined> {
  if (party.witness && !party.source) return undefined;
  try {
    const ask = async (): Promise<Seen> => checkSeen(round, await sourceOf(party).checkpoint());
    return await askPastCaches(round, party, ask, ({ size }) => size);
  } catch (error) {
    // tlog-witness needs no such route. One that was there and is gone is another matter.
    const isOptional = party.witness && lacksRoute(error) && !memoryOf(round.state, party).shown;
    if (!isOptional) round.findings.unreachable(party, error);
    return undefined;
  }
}

/** @returns whether the checkpoint is proven to be of the one history. */
export async function admit(round: Round, party: Party, seen: Signed): Promise<boolean> {
  const standing = await holdAgainstHead(round, party, seen);
  if (standing === 'unproven') await putOff(round, party, seen);
  return standing === 'consistent';
}

/** A witness may be ahead of all published tiles, so its checkpoint is kept for a later round. */
async function putOff(round: Round, party: Party, seen: Signed): Promise<void> {
  for (const other of round.panel.parties) {
    const waiting = memoryOf(round.state, other).unproven?.checkpoint;
    if (waiting?.size === seen.size) await compare(round, party, seen, waiting);
  }
  memoryOf(round.state, party).unproven ??= { checkpoint: seen, since: round.clock() };
}

type Standing = 'consistent' | 'forked' | 'unproven';

async function holdAgainstHead(round: Round, party: Party, seen: Signed): Promise<Standing> {
  const head = (round.state.head ??= seen);
  const standing = await compare(round, party, seen, head);
  if (standing === 'consistent' && seen.size > head.size) round.state.head = seen;
  return standing;
}

async function compare(round: Round, party: Party, seen: Signed, known: Signed): Promise<Standing> {
  const [older, newer] = seen.size < known.size ? [seen, known] : [known, seen];
  const fork = await round.prover.findFork(older, newer, party).catch(() => 'unproven' as const);
  if (fork === 'unproven') return fork;
  if (!fork) return 'consistent';
  const detail = `the log signed both the tree of size ${seen.size} shown here and one of size ${known.size} that contradicts it`;
  const evidence = { older: older.note, newer: newer.note, root: toBase64(fork.hash), path: fork.path.map(toBase64) };
  await round.findings.accuse('split-view', party, detail, evidence);
  return 'forked';
}
