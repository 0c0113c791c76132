import { TENANT_TAG_BYTES } from '../anchor/names.js';
import { toHex } from '../encoding.js';
import { queryStatuses, readChainState, type ChainState } from './chain-state.js';
import { AnswerFault, type SplitView } from './faults.js';
import type { RecordRange } from './inputs.js';
import { isComplete, type Poll } from './poll.js';
import { queryRoster, type TenantRoster } from './roster.js';
import { keyOf } from './scan/leaves.js';
import type { DecisionContext } from './context.js';
import type { StatusAnswer } from './statuses.js';

/** Gathers and checks what the servers say about a chain. */
export async function queryChain(context: DecisionContext, tag: Uint8Array, range?: RecordRange): Promise<ChainState> {
  return readChainState(context, tag, await queryLatest(context, tag), range);
}

/** Finds a chain's latest anchor from the servers' statuses and, where those are lacking, a scan or a bundle's rosters. */
export async function queryLatest(context: DecisionContext, tag: Uint8Array): Promise<Poll<StatusAnswer>> {
  const poll = await queryStatuses(context, tag);
  if (context.evidence.isFresh || poll.answers.length > 0) return addScanned(context, tag, poll);
  // A bundle of a whole tenant holds no status for a chain that was never anchored, but its rosters show that the chain
  // is not listed.
  const roster = await queryRoster(context, tag.subarray(0, TENANT_TAG_BYTES));
  const isUnlisted = isComplete(context.question, roster) && !roster.tags.includes(toHex(tag));
  return isUnlisted ? unlistedChain(context, roster) : addScanned(context, tag, poll);
}

/** Works out the status of each witness that keeps only checkpoints. */
async function addScanned(
  { scanner }: DecisionContext,
  tag: Uint8Array,
  statuses: Poll<StatusAnswer>,
): Promise<Poll<StatusAnswer>> {
  let broken: SplitView | undefined;
  const poll = await scanner.addAnswers(
    statuses,
    tag,
    ({ answer, chains, cosignatures, datingError }): StatusAnswer => {
      const [chain, { size }] = [chains.get(keyOf(tag)), answer.checkpoint];
      if (chain?.broken && chain.broken.index < size) broken = { kind: 'anchor-rule', ...chain.broken };
      const latest = chain?.latestUnder(size);
      if (!chain || !latest) return answer;
      const times = { first: cosignatures.hadBy(chain.firstIndex), last: cosignatures.hadBy(latest.index) };
      return { ...answer, latest, times, scanned: { ...chain.seenBy(cosignatures, size), datingError } };
    },
  );
  return { ...poll, split: poll.split ?? broken };
}

/**
 * The answers on a chain that is not on the roster. Each server's roster counts as a status that names no anchor. If the
 * full list of tags could not be read, every server counts as silent.
 */
export function unlistedChain(context: DecisionContext, roster: TenantRoster): Poll<StatusAnswer> {
  const { silent, split, isWhole } = roster;
  const answers = roster.answers.map(({ server, checkpoint, madeAt, signed }) => ({
    server,
    checkpoint,
    madeAt,
    signed,
  }));
  if (isWhole) return { answers, silent, split };
  const all = context.checker.servers.map((server) => ({ server, error: new AnswerFault('no-tags') }));
  return { answers: [], silent: all, split };
}
