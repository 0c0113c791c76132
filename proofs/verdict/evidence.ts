import { History, linkedAnchors, type AnchorPoint } from '../anchor/history.js';
import type { HashedAnchor } from '../anchor/leaf.js';
import { counted } from '../counted.js';
import { equalBytes } from '../encoding.js';
import { malformed, messageOf } from '../errors.js';
import { anchoredLength, type Answer } from './answers.js';
import { findFork } from './panel.js';
import { paced, witnessesFirst } from './parties.js';

/** What the answers, taken together, say was anchored. */
export interface Evidence {
  /** Every anchor known, the shortest first. */
  anchors: Iterable<AnchorPoint>;
  /** Those of them that are linked from the first. */
  history: History;
  /** Whether `anchors` are all of them, up to the longest that anyone named. */
  whole: boolean;
  /** Why a history could not be had from a party. */
  refusals: string[];
  /** How two answers contradict each other, if they do. */
  split?: string;
}

export async function gatherEvidence(tag: Uint8Array, answers: readonly Answer[]): Promise<Evidence> {
  const anchored = answers.filter(({ latest }) => latest).sort((a, b) => anchoredLength(b) - anchoredLength(a));
  const refusals: string[] = [];
  let split = findFork(answers) ?? findContradiction(anchored);
  let history = new History();

  for (const { holder, target } of historyAttempts(anchored)) {
    const { party } = holder;
    try {
      const fetched = await fetchHistory(tag, holder, target, anchored);
      history = fetched.history;
      const [stranger] = fetched.strangers;
      if (stranger) split ??= `the latest anchor that ${stranger.party.name} names is not in ${party.name}'s history`;
      break;
    } catch (error) {
      refusals.push(`${party.name}: ${messageOf(error)}`);
    }
  }

  // The log's signature alone convicts a file, so the latest anchors count even where their history is missing.
  const reached = history.latest?.anchor.length ?? 0;
  const beyond = anchored.filter((answer) => anchoredLength(answer) > reached).map(({ latest }) => latest!.anchor);
  const anchors = {
    *[Symbol.iterator](): Generator<AnchorPoint> {
      yield* history;
      yield* beyond.toReversed();
    },
  };
  return { anchors, history, whole: beyond.length === 0, refusals, split };
}

function findContradiction(anchored: readonly Answer[]): string | undefined {
  for (const [position, one] of anchored.entries()) {
    for (const other of anchored.slice(position + 1)) {
      if (equalBytes(one.latest!.hash, other.latest!.hash)) continue;
      if (
        anchoredLength(one) === anchoredLength(other) ||
        one.latest!.anchor.profile !== other.latest!.anchor.profile
      ) {
        return `${one.party.name} and ${other.party.name} name anchors that cannot belong to one chain`;
      }
    }
  }
  return undefined;
}

/** The longest anchor first, and for each, every party that claims to have got that far. */
function* historyAttempts(anchored: readonly Answer[]): Generator<{ holder: Answer; target: HashedAnchor }> {
  for (const length of new Set(anchored.map(anchoredLength))) {
    const holders = anchored.filter((answer) => anchoredLength(answer) >= length);
    const target = holders.at(-1)!.latest!;
    for (const holder of new Map(witnessesFirst(holders).map((answer) => [answer.party, answer])).values())
      yield { holder, target };
  }
}

/** The history up to `target`, and the answers whose latest anchor should be in it and is not. */
async function fetchHistory(
  tag: Uint8Array,
  holder: Answer,
  target: HashedAnchor,
  anchored: readonly Answer[],
): Promise<{ history: History; strangers: Answer[] }> {
  const history = new History();
  const unseen = new Set(anchored.filter((answer) => anchoredLength(answer) <= target.anchor.length));
  for await (const next of linkedAnchors(tag, paced(holder.history))) {
    history.add(next);
    for (const answer of unseen) if (equalBytes(answer.latest!.hash, next.hash)) unseen.delete(answer);
    if (next.anchor.length >= target.anchor.length) break;
  }
  // Each anchor holds the hash of the one before, so this one comparison authenticates them all.
  if (!history.latest || !equalBytes(history.latest.hash, target.hash)) {
    throw malformed(`its history does not lead to the anchor of ${counted(target.anchor.length, 'record')}`);
  }
  return { history, strangers: [...unseen] };
}
