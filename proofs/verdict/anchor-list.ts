import { toHex } from '../encoding.js';
import { leafHash } from '../merkle/hash.js';
import { leavesOf } from '../write/anchor.js';
import { checkAsOf, requiredLength } from './as-of.js';
import { unless, type Witnessing } from './decide.js';
import { checkAge, checkComplete, checkOneView } from './poll.js';
import type { Outcome } from './reasons.js';
import { anchoredLength, vouchedLength } from './statuses.js';
import { stretchFinder } from './witnessed.js';

// What `anchorlog history` decides: a chain's anchors, with no file to hold against them.

export interface ListedAnchor {
  /** From 1. Null past a gap in the history. */
  number: number | null;
  length: number;
  leaf_hash: string;
  vouched: boolean;
  /** By when a quorum had it; null if none has. */
  witnessed: number | null;
}

/** The anchors up to the longest that a file would have to reach, oldest first. */
export function* listAnchors({ question, state }: Witnessing): Generator<ListedAnchor> {
  const { answers, anchors, split } = state;
  const required = requiredLength(question, state);
  const findStretch = stretchFinder(question.policy, state.timelines);
  const listed = (number: number | null, length: number, hash: string, isVouched: boolean): ListedAnchor => {
    const vouched = isVouched && !split;
    return { number, length, leaf_hash: hash, vouched, witnessed: (vouched && findStretch(length)?.witnessed) || null };
  };

  // Vouching for a later anchor counts only where the links from that one were seen.
  const reached = anchors.history.latest?.anchor.length ?? 0;
  const linked = answers.filter((answer) => anchoredLength(answer) <= reached);
  const vouched = vouchedLength(question.policy, linked);
  const leaves = leavesOf(anchors.history);
  let number = 0;
  for (const { length } of anchors.history) {
    if (length > required) return;
    yield listed(++number, length, toHex(leafHash(leaves.next().value as Uint8Array)), length <= vouched);
  }

  const beyond = answers
    .filter((answer) => anchoredLength(answer) > reached && anchoredLength(answer) <= required)
    .sort((a, b) => anchoredLength(a) - anchoredLength(b));
  for (const hash of new Set(beyond.map(({ latest }) => toHex(latest!.hash)))) {
    const naming = beyond.filter(({ latest }) => toHex(latest!.hash) === hash);
    yield listed(null, anchoredLength(naming[0]!), hash, vouchedLength(question.policy, naming) > 0);
  }
}

/**
 * Why the list cannot be taken for all of the chain's anchors, if it cannot.
 * @param record one that a witnessed anchor of the list must cover.
 */
export function checkAnchorList({ question, state }: Witnessing, record?: number): Outcome | undefined {
  const required = requiredLength(question, state);
  return (
    checkOneView(state) ??
    checkComplete(question, state) ??
    unless(state.anchors.isWhole, 'no-history') ??
    unless(record === undefined ? required > 0 : Math.min(required, state.vouched) >= record, 'not-anchored') ??
    checkAsOf(question, state, required) ??
    checkAge(question, state)
  );
}
