import { NO_PREVIOUS } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { readAnchors, type KnownAnchors } from './anchors.js';
import { WHOLE_CHAIN, type RecordRange, type Server } from './inputs.js';
import { checkReplies, type Poll } from './poll.js';
import type { DecisionContext } from './context.js';
import { anchoredProfile, checkStatus, longestAnchored, vouchedLength, type StatusAnswer } from './statuses.js';
import type { Timeline } from './timeline.js';
import { addKnownDates, readTimelines } from './timelines.js';

/** Everything that the log and its witnesses say about one chain, after it has been checked. */
export interface ChainState extends Poll<StatusAnswer> {
  tag: Uint8Array;
  isFromBundle: boolean;
  anchors: KnownAnchors;
  /** One timeline for each server whose clock counts. See `givesDates`. */
  timelines: Timeline[];
  /** The profile that the anchors name. */
  profile?: string;
  /** The length of the chain's first anchor, or 0 if that is before the records asked about. */
  firstLength: number;
  /** The length of the longest anchor that anyone proves. */
  anchored: number;
  /** The length of the longest anchor that the quorum vouches for. */
  vouched: number;
  /** Only in an audit: the time at which each server took the first anchor of the tenant's first chain. */
  tenantSince?: ReadonlyMap<Server, number>;
  /** Only for a later generation: the time at which each server took the first anchor of its series. */
  seriesSince?: ReadonlyMap<Server, number>;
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
  range: RecordRange = WHOLE_CHAIN,
): Promise<ChainState> {
  const { question, evidence } = context;
  const { answers } = poll;
  // This takes in the anchor that covers the record before the first, since its date says whether that may be absent.
  const after = Math.max(0, range.first - 2);
  const dating = readTimelines(context, tag, answers, { after, last: range.last });
  const end = question.asOf === undefined ? undefined : (await dating).end;
  const [anchors, { timelines }] = await Promise.all([readAnchors(evidence, tag, answers, range.first, end), dating]);
  const first = anchors.history.first?.anchor;
  const isChainsFirst = first && equalBytes(first.previous, NO_PREVIOUS);
  const firstLength = isChainsFirst ? first.length : Number(after === 0);
  for (const timeline of timelines) addKnownDates(question, timeline, answers, firstLength);
  return {
    ...poll,
    split: poll.split ?? anchors.split,
    tag,
    isFromBundle: !evidence.isFresh,
    anchors,
    timelines,
    profile: anchoredProfile(answers),
    firstLength,
    anchored: longestAnchored(answers),
    vouched: vouchedLength(question.policy, answers),
  };
}
