// Decides whether `since` excuses records that are absent from the start of a chain. The writer has no say in that:
// only the mirrors' dates show that what is gone was old enough.

import type { ChainState } from './chain-state.js';
import { chainStartTime, isBeginningUnknown } from './delay.js';
import type { Question } from './inputs.js';
import { checkAge, checkComplete, serversOf, type Poll } from './poll.js';
import { areComplete, quorumTime } from './quorum.js';
import type { FailureReason, Outcome } from './reasons.js';
import { anchoredLength, longestAnchored, type StatusAnswer } from './statuses.js';
import type { Timeline } from './timeline.js';
import { givesDates } from './timelines.js';

/** The first records of a chain, which are absent. */
export interface AbsentStart {
  records: number;
  /** The reason to give if they should be there. */
  failure: FailureReason;
  /** Set if a record follows them. `claimed` is the time that it claims, if it has one and an anchor covers it. */
  next?: { claimed?: number };
}

/** Returns undefined if the records may be absent. */
export function checkExpiry(question: Question, state: ChainState, absent: AbsentStart): Outcome | undefined {
  const { policy, since } = question;
  const { records, failure, next } = absent;
  if (since === undefined) return { reason: failure };
  // A mirror that got the records when it first caught up knows only that they are older than that.
  const denying = state.timelines.filter((timeline) => datesWithin(timeline, records, since));
  if (witnessedTimeOf(question, state, records) < since)
    return denying.length === 0 ? undefined : { reason: 'no-history', cause: 'disputed-start' };

  // No mirror can date what was written before the chain's first anchor, so there the records' own time must do.
  if (next && since < chainStartTime(question, state)) {
    const isContradicted = denying.some(({ first }) => first < since) || isBeginningUnknown(state);
    const isOlder = next.claimed !== undefined && next.claimed < since && !isContradicted;
    return isOlder ? undefined : { reason: 'no-history', cause: 'adopted-start' };
  }
  return areComplete(policy, serversOf(denying))
    ? { reason: failure }
    : { reason: 'no-history', cause: 'undated-start' };
}

/** The time by which a quorum had a record, or Infinity. */
export function witnessedTimeOf({ policy }: Question, { timelines }: ChainState, record: number): number {
  return quorumTime(
    policy,
    timelines.map((timeline) => ({ server: timeline.server, time: timeline.timeOf(record) })),
  );
}

/** Whether a mirror says that it took the record at or after `since`, while it was following the log. */
export function datesWithin(timeline: Timeline, record: number, since: number): boolean {
  const { isExact, backlog = 0, status } = timeline;
  if (status?.scanned) return record <= anchoredLength(status) && status.scanned.lackedAt(record) >= since;
  return isExact && record > backlog && record <= anchoredLength(status!) && timeline.timeOf(record) >= since;
}

/**
 * Returns the time by which a quorum had all of a chain, if its statuses alone show that it has expired. Most chains of
 * an old tenant have, and they then cost no further request.
 */
export function expiredAt(question: Question, poll: Poll<StatusAnswer>): number | undefined {
  const { policy, since = 0 } = question;
  if (poll.split ?? checkComplete(question, poll) ?? checkAge(question, poll)) return undefined;
  const dating = poll.answers.filter(({ server, times }) => times && givesDates(question, server));
  const having = dating.filter((answer) => anchoredLength(answer) === longestAnchored(poll.answers));
  const time = quorumTime(
    policy,
    having.map(({ server, times }) => ({ server, time: times!.last })),
  );
  return time < since && dating.every(({ times }) => times!.last < since) ? time : undefined;
}
