import { toHex } from '../encoding.js';
import { rebuildAnchorLeaves } from '../write/anchor.js';
import { checkAsOf, requiredLength } from './as-of.js';
import { unless, type Witnessing } from './decide.js';
import { checkAge, checkComplete, checkNoSplitView } from './poll.js';
import type { Outcome } from './reasons.js';
import { anchoredLength, vouchedLength } from './statuses.js';
import { witnessedRangeFinder } from './witnessed-ranges.js';

// The decision behind `anchorlog history`: it lists a chain's anchors, with no file to compare them with.

export interface ListedAnchor {
  /** The anchor's place in the chain's history, from 1. Null if the anchors before it could not be read. */
  number: number | null;
  length: number;
  leaf_hash: string;
  /** Whether a quorum of witnesses vouches for the anchor. */
  vouched: boolean;
  /** The time by which a quorum had the anchor; null if no quorum has it. */
  witnessed: number | null;
}

/** Yields the chain's anchors, oldest first, up to the longest that a file would have to reach. */
export async function* listAnchors({ question, state }: Witnessing): AsyncGenerator<ListedAnchor> {
  const { answers, anchors, split } = state;
  const required = requiredLength(question, state);
  const findRange = witnessedRangeFinder(question.policy, state.timelines);
  const toListed = (number: number | null, length: number, hash: string, isVouched: boolean): ListedAnchor => {
    const vouched = isVouched && !split;
    return { number, length, leaf_hash: hash, vouched, witnessed: (vouched && findRange(length)?.witnessed) || null };
  };

  // A witness's later anchor vouches for earlier ones only if the hash links between them were checked, so only answers
  // within the history that was read count here.
  const reached = anchors.history.end;
  const linked = answers.filter((answer) => anchoredLength(answer) <= reached);
  const vouched = vouchedLength(question.policy, linked);
  let number = 0;
  for await (const { length, hash } of rebuildAnchorLeaves(anchors.history)) {
    if (length > required) return;
    yield toListed(++number, length, toHex(hash), length <= vouched);
  }

  // Answers may name anchors past the end of that history. Each of these needs a quorum that names that very anchor.
  const beyond = answers
    .filter((answer) => anchoredLength(answer) > reached && anchoredLength(answer) <= required)
    .sort((a, b) => anchoredLength(a) - anchoredLength(b));
  for (const hash of new Set(beyond.map(({ latest }) => toHex(latest!.hash)))) {
    const naming = beyond.filter(({ latest }) => toHex(latest!.hash) === hash);
    yield toListed(null, anchoredLength(naming[0]!), hash, vouchedLength(question.policy, naming) > 0);
  }
}

/**
 * Returns why the list may not be all of the chain's anchors, or undefined if it is complete.
 * @param record if given, a witnessed anchor in the list must cover this record.
 */
export function checkAnchorList({ question, state }: Witnessing, record?: number): Outcome | undefined {
  const required = requiredLength(question, state);
  return (
    checkNoSplitView(state) ??
    checkComplete(question, state) ??
    unless(state.anchors.isWhole, 'no-history') ??
    unless(record === undefined ? required > 0 : Math.min(required, state.vouched) >= record, 'not-anchored') ??
    checkAsOf(question, state, required) ??
    checkAge(question, state)
  );
}
