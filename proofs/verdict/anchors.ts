import { History, linkedAnchors, type AnchorPoint, type Pages } from '../anchor/history.js';
import { equalBytes } from '../encoding.js';
import { parseScheme } from '../private/scheme.js';
import { AnswerFault, type ServerFailure, type SplitView } from './faults.js';
import type { Evidence } from './inputs.js';
import { witnessesFirst } from './quorum.js';
import { anchoredLength, type StatusAnswer } from './statuses.js';

/** A chain's anchors, as far as all the answers together show them. */
export interface KnownAnchors {
  /** The anchors whose hash links were checked. */
  history: History;
  /** The longer anchors that answers name, shortest first. */
  beyond: AnchorPoint[];
  /** Whether the history reaches the longest anchor that anyone named, or the end of the period. */
  isWhole: boolean;
  /** The servers that were asked for the history and did not give a valid one. */
  refusals: ServerFailure[];
  split?: SplitView;
}

/** An anchor whose leaf hash is known to be true, and so authenticates all before it. */
export interface KnownEnd {
  length: number;
  hash: Uint8Array;
}

/**
 * Fetches the longest history that any server can supply, and checks that each answer's latest anchor is in it.
 * @param first the first record whose anchors are needed.
 * @param end where the history may end, if not at the latest anchor.
 */
export async function readAnchors(
  evidence: Evidence,
  tag: Uint8Array,
  answers: readonly StatusAnswer[],
  first: number,
  end?: KnownEnd,
): Promise<KnownAnchors> {
  const after = Math.max(0, first - 2);
  const all = answers.filter(({ latest }) => latest).sort((a, b) => anchoredLength(b) - anchoredLength(a));
  const anchored = all.filter((answer) => anchoredLength(answer) > after);
  const pagesFrom = ({ server, scanned, listed }: StatusAnswer): Pages =>
    (scanned ?? listed)?.history ?? evidence.history(server, tag);
  const refusals: ServerFailure[] = [];
  let split = findContradiction(all);
  let history = new History(after);

  for (const [holder, target] of historySources(anchored, end)) {
    if (target.length < history.end) break;
    try {
      const sources = [...new Set([holder, ...anchored])].map((one) => () => pagesFrom(one));
      const read = new History(after, sources);
      const conflicting = await readHistory(read, linkedAnchors(tag, pagesFrom(holder), after), target, anchored);
      if (conflicting) split ??= { kind: 'history', servers: [conflicting.server, holder.server] };
      const { length, profile } = read.first!.anchor;
      if (length < (history.first?.anchor.length ?? Infinity)) history = read;
      // Links cannot show that a history starts late. A private batch is checked from the anchor before it, so if that
      // one is absent, another server is asked.
      if (first === 1 || length === first - 1 || !parseScheme(profile).keyId) break;
    } catch (error) {
      refusals.push({ server: holder.server, error });
    }
  }

  // An anchor that the log signed is enough to fail a file, so each answer's latest anchor counts even if the history
  // does not reach it.
  const beyond = anchored.filter((answer) => anchoredLength(answer) > history.end).map(({ latest }) => latest!.anchor);
  const isWhole = beyond.length === 0 || history.end === end?.length;
  return { history, beyond: beyond.toReversed(), isWhole, refusals, split };
}

/** Finds two answers that contradict each other: a chain has one profile, and only one anchor of each length. */
function findContradiction(anchored: readonly StatusAnswer[]): SplitView | undefined {
  for (const { server, latest } of anchored) {
    const { length, profile } = latest!.anchor;
    const other = anchored.find(
      ({ latest: rival }) =>
        rival!.anchor.profile !== profile ||
        (rival!.anchor.length === length && !equalBytes(rival!.hash, latest!.hash)),
    );
    if (other) return { kind: 'anchors', servers: [server, other.server] };
  }
  return undefined;
}

/**
 * Yields whom to ask for which history, in order: the longest anchor first, and for each anchor every server that
 * claims to have got that far.
 */
function* historySources(
  anchored: readonly StatusAnswer[],
  end: KnownEnd | undefined,
): Generator<[holder: StatusAnswer, target: KnownEnd]> {
  const latest = anchored.map(({ latest }) => ({ length: latest!.anchor.length, hash: latest!.hash }));
  const targets = end ? [end, ...latest.filter(({ length }) => length < end.length)] : latest;
  for (const target of new Map(targets.map((one) => [one.length, one])).values()) {
    const holders = anchored.filter((answer) => anchoredLength(answer) >= target.length);
    for (const holder of witnessesFirst(holders)) yield [holder, target];
  }
}

/** Fills the history up to `target`. Returns an answer whose latest anchor should be in it and is not, if there is one. */
async function readHistory(
  history: History,
  anchors: ReturnType<typeof linkedAnchors>,
  target: KnownEnd,
  anchored: readonly StatusAnswer[],
): Promise<StatusAnswer | undefined> {
  const unseen = new Set(anchored.filter((answer) => anchoredLength(answer) <= target.length));
  for await (const next of anchors) {
    history.add(next);
    for (const answer of unseen) if (equalBytes(answer.latest!.hash, next.hash)) unseen.delete(answer);
    if (next.anchor.length >= target.length) break;
  }
  // Each anchor holds the hash of the one before, so this one comparison authenticates them all.
  if (!history.latest || !equalBytes(history.latest.hash, target.hash))
    throw new AnswerFault('history-of-other-anchor');
  // Nothing shows that the history starts where it was asked to, so a shorter anchor may only have been left out.
  return [...unseen].find((answer) => history.after === 0 || anchoredLength(answer) >= history.first!.anchor.length);
}
