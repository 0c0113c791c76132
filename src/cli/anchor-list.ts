import { toHex } from '../../proofs/encoding.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { formatTime } from '../../proofs/time.js';
import { anchoredLength } from '../../proofs/verdict/answers.js';
import {
  doubtAge,
  doubtAnswers,
  doubtAsOf,
  splitView,
  unconfirmed,
  type Outcome,
  type Tolerance,
} from '../../proofs/verdict/outcome.js';
import { vouchedLength } from '../../proofs/verdict/standing.js';
import type { Testimony } from '../../proofs/verdict/testimony.js';

export interface ListedAnchor {
  /** From 1. Null past a gap in the history. */
  number: number | null;
  length: number;
  leaf_hash: string;
  vouched: boolean;
}

/** The anchors up to the longest that was named for the time asked about, oldest first. */
export function* listAnchors({ panel, answers, evidence, required }: Testimony): Generator<ListedAnchor> {
  const { history, split } = evidence;
  const reached = history.latest?.anchor.length ?? 0;
  // Vouching for a later anchor counts only where the links from that one were seen.
  const linked = answers.all.filter((answer) => anchoredLength(answer) <= reached);
  const vouched = split ? 0 : vouchedLength(panel.policy, linked);
  const leaves = history.leaves();
  let number = 0;
  for (const { length } of history) {
    if (length > required) return;
    const hash = leafHash(leaves.next().value as Uint8Array);
    yield { number: ++number, length, leaf_hash: toHex(hash), vouched: length <= vouched };
  }

  const beyond = answers.all.filter((answer) => anchoredLength(answer) > reached && anchoredLength(answer) <= required);
  const hashes = beyond
    .toSorted((a, b) => anchoredLength(a) - anchoredLength(b))
    .map(({ latest }) => toHex(latest!.hash));
  for (const hash of new Set(hashes)) {
    const naming = beyond.filter(({ latest }) => toHex(latest!.hash) === hash);
    const isVouched = !split && vouchedLength(panel.policy, naming) > 0;
    yield { number: null, length: anchoredLength(naming[0]!), leaf_hash: hash, vouched: isVouched };
  }
}

/** Why the list cannot be taken for all of the chain's anchors, if it cannot. */
export function doubtList(testimony: Testimony, rules: Tolerance): Outcome | undefined {
  const { panel, answers, evidence, required } = testimony;
  const doubt = splitView(evidence.split) ?? doubtAnswers(testimony, rules, 'a later anchor');
  if (doubt) return doubt;
  if (!evidence.whole) return unconfirmed('no-history', "Nobody gave the full list of the chain's anchors.");
  if (required === 0) {
    const when = panel.asOf === undefined ? 'was never anchored' : `had no anchor by ${formatTime(panel.asOf)}`;
    return unconfirmed('not-anchored', `The chain ${when}.`);
  }
  const anchored = answers.all.filter(({ latest }) => latest);
  const leavesOut = anchored.some((answer) => anchoredLength(answer) > required);
  return (leavesOut ? doubtAsOf(panel, anchored, 'an anchor of this chain') : undefined) ?? doubtAge(testimony, rules);
}
