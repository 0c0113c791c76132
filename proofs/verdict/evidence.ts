import { History, linkedAnchors, type AnchorPoint } from '../anchor/history.js';
import type { HashedAnchor } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { malformed, messageOf } from '../errors.js';
import { anchoredLength, type Answer, type Party } from './answers.js';

/** What the answers, taken together, say was anchored. */
export interface Evidence {
  /** Every anchor known, the shortest first. */
  anchors: Iterable<AnchorPoint>;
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
  let split = findContradiction(answers);
  let history = new History();

  for (const { party, target } of historyAttempts(anchored)) {
    try {
      const fetched = await fetchHistory(tag, party, target, anchored);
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
  return { anchors, whole: beyond.length === 0, refusals, split };
}

function findContradiction(answers: readonly Answer[]): string | undefined {
  for (const [position, one] of answers.entries()) {
    for (const other of answers.slice(position + 1)) {
      const both = `${one.party.name} and ${other.party.name}`;
      if (one.checkpoint.size === other.checkpoint.size && !equalBytes(one.checkpoint.root, other.checkpoint.root)) {
        return `${both} show different logs of size ${one.checkpoint.size}, each signed by the log`;
      }
      if (!one.latest || !other.latest || equalBytes(one.latest.hash, other.latest.hash)) continue;
      if (anchoredLength(one) === anchoredLength(other) || one.latest.anchor.profile !== other.latest.anchor.profile) {
        return `${both} name anchors that cannot belong to one chain`;
      }
    }
  }
  return undefined;
}

/** The longest anchor first, and for each, every party that claims to have got that far. */
function* historyAttempts(anchored: readonly Answer[]): Generator<{ party: Party; target: HashedAnchor }> {
  for (const length of new Set(anchored.map(anchoredLength))) {
    const holders = anchored.filter((answer) => anchoredLength(answer) >= length);
    const target = holders.at(-1)!.latest!;
    for (const party of new Set(holders.map((answer) => answer.party))) yield { party, target };
  }
}

/** The history up to `target`, and the answers whose latest anchor should be in it and is not. */
async function fetchHistory(
  tag: Uint8Array,
  party: Party,
  target: HashedAnchor,
  anchored: readonly Answer[],
): Promise<{ history: History; strangers: Answer[] }> {
  const history = new History();
  const unseen = new Set(anchored.filter((answer) => anchoredLength(answer) <= target.anchor.length));
  for await (const next of linkedAnchors(tag, (after) => party.source!.history(tag, after))) {
    history.add(next);
    for (const answer of unseen) if (equalBytes(answer.latest!.hash, next.hash)) unseen.delete(answer);
    if (next.anchor.length >= target.anchor.length) break;
  }
  // Each anchor holds the hash of the one before, so this one comparison authenticates them all.
  if (!history.latest || !equalBytes(history.latest.hash, target.hash)) {
    throw malformed(`its history does not lead to the anchor of ${target.anchor.length} records`);
  }
  return { history, strangers: [...unseen] };
}
