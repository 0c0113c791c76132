import { History, linkedAnchors, singlePage, type AnchorPoint, type Pages } from '../anchor/history.js';
import type { HashedAnchor } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { AnswerFault, type ServerFailure, type SplitView } from './faults.js';
import type { Evidence } from './inputs.js';
import { witnessesFirst } from './quorum.js';
import { anchoredLength, type StatusAnswer } from './statuses.js';

/**
 * A chain's anchors, as far as all the answers together show them. Iteration yields the history, and then any longer
 * anchors that answers name, shortest first.
 */
export interface KnownAnchors extends Iterable<AnchorPoint> {
  /** The anchors whose hash links were checked, starting from the chain's first. */
  history: History;
  /** Whether the history reaches the longest anchor that anyone named. */
  isWhole: boolean;
  /** The servers that were asked for the history and did not give a valid one. */
  refusals: ServerFailure[];
  split?: SplitView;
}

/** Fetches the longest history that any server can supply, and checks that each answer's latest anchor is in it. */
export async function readAnchors(
  evidence: Evidence,
  tag: Uint8Array,
  answers: readonly StatusAnswer[],
): Promise<KnownAnchors> {
  const anchored = answers.filter(({ latest }) => latest).sort((a, b) => anchoredLength(b) - anchoredLength(a));
  const refusals: ServerFailure[] = [];
  let split = findContradiction(anchored);
  let history = new History();

  for (const [{ server, scanned }, target] of historySources(anchored)) {
    try {
      const pages = scanned ? singlePage(scanned) : evidence.history(server, tag);
      const read = await readHistory(tag, pages, target, anchored);
      history = read.history;
      if (read.conflicting) split ??= { kind: 'history', servers: [read.conflicting.server, server] };
      break;
    } catch (error) {
      refusals.push({ server, error });
    }
  }

  // An anchor that the log signed is enough to fail a file, so each answer's latest anchor counts even if the history
  // does not reach it.
  const reached = history.latest?.anchor.length ?? 0;
  const beyond = anchored.filter((answer) => anchoredLength(answer) > reached).map(({ latest }) => latest!.anchor);
  function* all(): Generator<AnchorPoint> {
    yield* history;
    yield* beyond.toReversed();
  }
  return { [Symbol.iterator]: all, history, isWhole: beyond.length === 0, refusals, split };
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
function* historySources(anchored: readonly StatusAnswer[]): Generator<[holder: StatusAnswer, target: HashedAnchor]> {
  for (const length of new Set(anchored.map(anchoredLength))) {
    const holders = anchored.filter((answer) => anchoredLength(answer) >= length);
    for (const holder of witnessesFirst(holders)) yield [holder, holders.at(-1)!.latest!];
  }
}

/** Reads the history up to `target`. `conflicting` is an answer whose latest anchor should be in it and is not. */
async function readHistory(
  tag: Uint8Array,
  pages: Pages,
  target: HashedAnchor,
  anchored: readonly StatusAnswer[],
): Promise<{ history: History; conflicting?: StatusAnswer }> {
  const history = new History();
  const unseen = new Set(anchored.filter((answer) => anchoredLength(answer) <= target.anchor.length));
  for await (const next of linkedAnchors(tag, pages)) {
    history.add(next);
    for (const answer of unseen) if (equalBytes(answer.latest!.hash, next.hash)) unseen.delete(answer);
    if (next.anchor.length >= target.anchor.length) break;
  }
  // Each anchor holds the hash of the one before, so this one comparison authenticates them all.
  if (!history.latest || !equalBytes(history.latest.hash, target.hash))
    throw new AnswerFault('history-of-other-anchor');
  return { history, conflicting: [...unseen][0] };
}
