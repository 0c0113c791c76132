import { TENANT_TAG_BYTES } from '../anchor/names.js';
import { toHex } from '../encoding.js';
import { queryStatuses, readChainState, type ChainState } from './chain-state.js';
import { AnswerFault } from './faults.js';
import type { RecordRange } from './inputs.js';
import { isComplete, type Poll } from './poll.js';
import { queryRoster, type TenantRoster } from './roster.js';
import { scanForSilent } from './scan.js';
import type { DecisionContext } from './statements.js';
import type { StatusAnswer } from './statuses.js';

/** Gathers and checks what the servers say about a chain. */
export async function queryChain(context: DecisionContext, tag: Uint8Array, range?: RecordRange): Promise<ChainState> {
  return readChainState(context, tag, await queryLatest(context, tag), range);
}

/** Finds a chain's latest anchor from the servers' statuses and, where those are lacking, a scan or a bundle's rosters. */
export async function queryLatest(context: DecisionContext, tag: Uint8Array): Promise<Poll<StatusAnswer>> {
  const poll = await queryStatuses(context, tag);
  if (context.evidence.scan) return scanForSilent(context, tag, poll);
  if (context.evidence.isFresh || poll.answers.length > 0) return poll;
  // A bundle of a whole tenant holds no status for a chain that was never anchored, but its rosters show that the chain
  // is not listed.
  const roster = await queryRoster(context, tag.subarray(0, TENANT_TAG_BYTES));
  const isUnlisted = isComplete(context.question, roster) && !roster.tags.includes(toHex(tag));
  return isUnlisted ? unlistedChain(context, roster) : poll;
}

/**
 * The answers on a chain that is not on the roster. Each server's roster counts as a status that names no anchor. If the
 * full list of tags could not be read, every server counts as silent.
 */
export function unlistedChain(context: DecisionContext, roster: TenantRoster): Poll<StatusAnswer> {
  const { answers, silent, split, isWhole } = roster;
  if (isWhole) return { answers, silent, split };
  const all = context.checker.servers.map((server) => ({ server, error: new AnswerFault('no-tags') }));
  return { answers: [], silent: all, split };
}
