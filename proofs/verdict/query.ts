import { TENANT_TAG_BYTES } from '../anchor/names.js';
import { toHex } from '../encoding.js';
import { queryStatuses, stateOf, type ChainState } from './chain-state.js';
import { Fault } from './faults.js';
import { isComplete } from './poll.js';
import { queryRoster, type TenantRoster } from './roster.js';
import { scanForSilent } from './scan.js';
import type { Context } from './statements.js';

/** What the servers say of a chain: by their statuses or, where they give none, by a scan or by their rosters. */
export async function queryChain(context: Context, tag: Uint8Array): Promise<ChainState> {
  const poll = await queryStatuses(context, tag);
  if (context.evidence.scan) return stateOf(context, tag, await scanForSilent(context, tag, poll));
  if (context.evidence.isFresh || poll.answers.length > 0) return stateOf(context, tag, poll);
  // A bundle of a whole tenant has no status of a chain that was never anchored, but its rosters say as much.
  const roster = await queryRoster(context, tag.subarray(0, TENANT_TAG_BYTES));
  const isUnlisted = isComplete(context.question, roster) && !roster.tags.includes(toHex(tag));
  return isUnlisted ? unlistedChain(context, roster, tag) : stateOf(context, tag, poll);
}

/** For a chain that is not on the roster: each roster says of it what a status with no anchor would. */
export function unlistedChain(context: Context, roster: TenantRoster, tag: Uint8Array): Promise<ChainState> {
  const { answers, silent, split, isWhole } = roster;
  if (isWhole) return stateOf(context, tag, { answers, silent, split });
  const all = context.checker.servers.map((server) => ({ server, error: new Fault('no-tags') }));
  return stateOf(context, tag, { answers: [], silent: all, split });
}
