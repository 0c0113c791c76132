// Decides on the listed chains that have no file.

import { checkAsOf, requiredLength } from '../as-of.js';
import type { Witnessing } from '../decide.js';
import { checkExpiry } from '../expiry.js';
import type { Question } from '../inputs.js';
import { checkAge, checkComplete, checkNoSplitView, timeOfVerdict, type Poll } from '../poll.js';
import { quorumTime } from '../quorum.js';
import type { Outcome } from '../reasons.js';
import { firstTimes, type StatusAnswer } from '../statuses.js';
import { givesDates } from '../timelines.js';

/** A chain whose records were all witnessed before the period. */
export interface ExpiredChain {
  tag: string;
  length: number;
  firstWitnessed: number;
  lastWitnessed: number;
  /** The time up to which the answers on it hold. Null means now. */
  answeredAt: number | null;
}

export function expiredChain(
  question: Question,
  poll: Poll<StatusAnswer>,
  chain: Pick<ExpiredChain, 'tag' | 'length' | 'lastWitnessed'>,
): ExpiredChain {
  const dating = [...firstTimes(poll.answers)].filter(([server]) => givesDates(question, server));
  const firsts = dating.map(([server, time]) => ({ server, time }));
  const firstWitnessed = Math.min(quorumTime(question.policy, firsts), chain.lastWitnessed);
  return { ...chain, firstWitnessed, answeredAt: timeOfVerdict(question, poll) };
}

/** The outcome for a chain that has no file. Undefined if none of its records is in the period. */
export function checkAbsent({ question, state }: Witnessing): Outcome | undefined {
  const records = requiredLength(question, state);
  const unexcused = records > 0 ? checkExpiry(question, state, { records, failure: 'missing-chain' }) : undefined;
  // A roster comes with no inclusion proof, so a chain that no status proves leaves the folder unconfirmed, not failed.
  const unproven = state.anchored === 0 ? ({ reason: 'no-history', cause: 'unproven-chain' } as const) : undefined;
  return (
    checkNoSplitView(state) ??
    (unexcused?.reason === 'missing-chain' ? unexcused : undefined) ??
    checkComplete(question, state) ??
    unexcused ??
    unproven ??
    checkAsOf(question, state, records) ??
    checkAge(question, state)
  );
}
