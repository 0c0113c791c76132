import { readAnchors, type KnownAnchors } from './anchors.js';
import type { Server } from './inputs.js';
import { checkReplies, type Poll } from './poll.js';
import type { DecisionContext } from './statements.js';
import { anchoredLength, checkStatus, vouchedLength, type StatusAnswer } from './statuses.js';
import { addKnownDates, readTimelines, type Timeline } from './timelines.js';

/** Everything that the log and its witnesses say about one chain, after it has been checked. */
export interface ChainState extends Poll<StatusAnswer> {
  tag: Uint8Array;
  anchors: KnownAnchors;
  /** One timeline for each server whose clock counts. See `givesDates`. */
  timelines: Timeline[];
  /** The profile that the anchors name. */
  profile?: string;
  /** The length of the first anchor. */
  firstLength: number;
  /** The length of the longest anchor that anyone proves. */
  anchored: number;
  /** The length of the longest anchor that the quorum vouches for. */
  vouched: number;
  /** Only in an audit: the time at which each server took the first anchor of the tenant's first chain. */
  tenantSince?: ReadonlyMap<Server, number>;
}

/** Asks the log and every witness for the chain's status, and checks the replies. */
export async function queryStatuses(context: DecisionContext, tag: Uint8Array): Promise<Poll<StatusAnswer>> {
  const { evidence, checker } = context;
  const replies = await evidence.statuses(checker.servers, tag);
  return checkReplies(checker.servers, replies, (server, signed) => checkStatus(checker, tag, server, signed));
}

/** Completes checked statuses into a `ChainState`, by reading the history and the timelines behind them. */
export async function readChainState(
  context: DecisionContext,
  tag: Uint8Array,
  poll: Poll<StatusAnswer>,
): Promise<ChainState> {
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
