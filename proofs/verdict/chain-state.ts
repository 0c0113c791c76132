import { readAnchors, type KnownAnchors } from './anchors.js';
import type { Server } from './inputs.js';
import { checkReplies, type Poll } from './poll.js';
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
  return checkReplies(checker.servers, replies, (server, signed) => checkStatus(checker, tag, server, signed));
}

/** Reads the history and the timelines behind the statuses. */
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
