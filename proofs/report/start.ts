import { formatTime } from '../time.js';
import type { ChainDecision, Witnessing } from '../verdict/decide.js';
import { datesWithin, witnessedTimeOf } from '../verdict/expiry.js';
import type { Outcome } from '../verdict/reasons.js';
import { chainStartTime } from '../verdict/delay.js';
import { between, capitalise, range, rangeWithVerb } from './words.js';

// What a report says of records that are absent from the start of a chain.

/** When the first `records` were witnessed, as a sentence, or nothing if no quorum dates them. */
export function describeAbsentDates({ question, state }: Witnessing, records: number): string {
  const last = witnessedTimeOf(question, state, records);
  if (last === Infinity) return '';
  const first = Math.min(last, chainStartTime(question, { ...state, seriesSince: undefined }) || last);
  const period = question.since === undefined ? '' : `, and the period starts at ${formatTime(question.since)}`;
  return ` ${records === 1 ? 'It was' : 'They were'} witnessed ${between(first, last)}${period}.`;
}

/** Why the absence of the first `records` is neither excused nor a failure. Undefined for any other outcome. */
export function describeDoubtfulStart(
  { cause }: Outcome,
  { question, state }: Witnessing,
  records: number,
): [detail: string, advice: string] | undefined {
  const since = formatTime(question.since ?? 0);
  const absent = `${capitalise(rangeWithVerb(1, records, 'is', 'are'))} absent`;
  const ask = `Ask for ${range(1, records)}`;
  if (cause === 'disputed-start') {
    const denying = state.timelines.filter((timeline) => datesWithin(timeline, records, question.since!));
    const dates = denying.map((one) => `${one.server.name} took it only at ${formatTime(one.timeOf(records))}`);
    const detail = `${absent}. A quorum had the last before ${since}, but ${dates.join(', and ')}.`;
    return [detail, `${ask}, or ask the witnesses' operators why they differ.`];
  }
  if (cause === 'adopted-start') {
    const why = `The witnesses first had the chain after ${since}, and no record shows that the absent ones are older`;
    return [`${absent}. ${why}.`, `${ask}, or choose a period that starts after they were witnessed.`];
  }
  if (cause !== 'undated-start') return undefined;
  const why = `too few mirrors give dates, or had joined, to say whether that is from before ${since}`;
  return [
    `${absent}, and ${why}.`,
    `${ask}, or ask mirrors that followed the log at that time. A bundle must be made with your --since or an earlier one.`,
  ];
}

/** For absent records that the auditor gave no period for: the earliest that would excuse them. */
export function adviseOnSince({ question, state }: Witnessing, records: number): string[] {
  const times = state.timelines.map((timeline) => timeline.timeOf(records)).filter(Number.isFinite);
  if (question.since !== undefined || witnessedTimeOf(question, state, records) === Infinity) return [];
  return [adviseSince(Math.max(...times))];
}

export const GIVE_PERIOD = 'If old records are deleted by rule, give the period that must be kept, as in --since 180d.';

export function adviseSince(lastAbsent: number): string {
  return `${GIVE_PERIOD} What is absent is excused only by a period that starts after ${formatTime(lastAbsent)}.`;
}

/** Says that the absent records were excused, for a verdict's first sentence. */
export function describePeriod({ witnessing, absent }: ChainDecision): string {
  return absent > 0 ? ` from ${formatTime(witnessing!.question.since!)} on` : '';
}
