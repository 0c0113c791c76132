import { TENANT_TAG_BYTES } from '../anchor/names.js';
import { toHex } from '../encoding.js';
import { readAnchors, type KnownAnchors } from './anchors.js';
import { Fault } from './faults.js';
import type { Server } from './inputs.js';
import { checkReplies, isComplete, type Poll } from './poll.js';
import { queryRoster, type TenantRoster } from './roster.js';
import { scanForSilent } from './scan.js';
import type { Context } from './statements.js';
import { anchoredLength, checkStatus, vouchedLength, type StatusAnswer } from './statuses.js';
import { addKnownDates, readTimelines, type Timeline } from './timelines.js';

/** All that the log and its witnesses say of one chain. */
export interface ChainState extends Poll<StatusAnswer> {
  tag: Uint8Array;
  anchors: KnownAnchors;
  /** One for each server whose clock counts. */
  timelines: Timeline[];
  profile?: string;
  /** The length of the first anchor. */
  firstLength: number;
  /** The length of the longest anchor that anyone proves. */
  anchored: number;
  /** The length of the longest that the quorum vouches for. */
  vouched: number;
  /** In an audit: since when each mirror has had any of the tenant's chains. */
  tenantSince?: ReadonlyMap<Server, number>;
}

export async function queryStatuses(context: Context, tag: Uint8Array): Promise<Poll<StatusAnswer>> {
  const { evidence, checker } = context;
  const replies = await evidence.statuses(checker.servers, tag);
  const poll = checkReplies(checker.servers, replies, (server, signed) => checkStatus(checker, tag, server, signed));
  return evidence.scan ? scanForSilent(context, tag, poll) : poll;
}

export async function queryChain(context: Context, tag: Uint8Array): Promise<ChainState> {
  const poll = await queryStatuses(context, tag);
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

export async function stateOf(context: Context, tag: Uint8Array, poll: Poll<StatusAnswer>): Promise<ChainState> {
  const { question, evidence } = context;
  const { answers } = poll;
  const [anchors, timelines] = await Promise.all([
    readAnchors(evidence, tag, answers),
    readTimelines(context, tag, answers),
  ]);
  const [first] = anchors.history;
  const firstLength = first?.length ?? 1;
  for (const timeline of timelines) addKnownDates(question, timeline, answers, firstLength);
  return {
    ...poll,
    split: poll.split ?? anchors.split,
    tag,
    anchors,
    timelines,
    profile: answers.find(({ latest }) => latest)?.latest!.anchor.profile,
    firstLength,
    anchored: Math.max(0, ...answers.map(anchoredLength)),
    vouched: vouchedLength(question.policy, answers),
  };
}
