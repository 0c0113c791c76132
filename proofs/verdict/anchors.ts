import { History, linkedAnchors, singlePage, type AnchorPoint, type Pages } from '../anchor/history.js';
import type { HashedAnchor } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { Fault, type Refusal, type Split } from './faults.js';
import type { Evidence } from './inputs.js';
import { witnessesFirst } from './quorum.js';
import { anchoredLength, type StatusAnswer } from './statuses.js';

/** What the answers, taken together, say was anchored. */
export interface KnownAnchors extends Iterable<AnchorPoint> {
  /** Those that are linked from the chain's first. */
  history: History;
  /** Whether the history reaches the longest anchor that anyone named. */
  isWhole: boolean;
  refusals: Refusal[];
  split?: Split;
}

/** Takes the longest history from whoever has it, and holds every answer against it. */
export async function readAnchors(
  evidence: Evidence,
  tag: Uint8Array,
  answers: readonly StatusAnswer[],
): Promise<KnownAnchors> {
  const anchored = answers.filter(({ latest }) => latest).sort((a, b) => anchoredLength(b) - anchoredLength(a));
  const refusals: Refusal[] = [];
  let split = findContradiction(anchored);
  let history = new History();

  for (const [{ server, scanned }, target] of attempts(anchored)) {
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

  // The log's signature is enough to fail a file, so the latest anchors count even where their history is missing.
  const reached = history.latest?.anchor.length ?? 0;
  const beyond = anchored.filter((answer) => anchoredLength(answer) > reached).map(({ latest }) => latest!.anchor);
  function* all(): Generator<AnchorPoint> {
    yield* history;
    yield* beyond.toReversed();
  }
  return { [Symbol.iterator]: all, history, isWhole: beyond.length === 0, refusals, split };
}

/** A chain has one profile, and one anchor of each length. */
function findContradiction(anchored: readonly StatusAnswer[]): Split | undefined {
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

/** The longest anchor first, and for each, every server that claims to have got that far. */
function* attempts(anchored: readonly StatusAnswer[]): Generator<[holder: StatusAnswer, target: HashedAnchor]> {
  for (const length of new Set(anchored.map(anchoredLength))) {
    const holders = anchored.filter((answer) => anchoredLength(answer) >= length);
    for (const holder of witnessesFirst(holders)) yield [holder, holders.at(-1)!.latest!];
  }
}

/** The history up to `target`, and an answer whose latest anchor should be in it and is not. */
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
  if (!history.latest || !equalBytes(history.latest.hash, target.hash)) throw new Fault('history-of-other-anchor');
  return { history, conflicting: [...unseen][0] };
}
