import type { Finding } from '../profiles/profile.js';
import { formatTime } from '../time.js';
import { checkAsOf, meetOrBlockQuorum, requiredLength } from '../verdict/as-of.js';
import type { Witnessing } from '../verdict/decide.js';
import type { LateRange } from '../verdict/delay.js';
import type { Question, Server } from '../verdict/inputs.js';
import { serversOf } from '../verdict/poll.js';
import { areQuorum, quorumTime } from '../verdict/quorum.js';
import { anchoredLength } from '../verdict/statuses.js';
import { witnessedRanges } from '../verdict/witnessed-ranges.js';
import type { ChainReport, Witnessed } from './report.js';
import { capitalise, duration, rangeWithVerb } from './words.js';

const MAX_WITNESSED_RANGES = 1000;

type Times = Pick<ChainReport, 'first_witnessed' | 'last_witnessed' | 'witnessed'> & {
  /** The length of the longest anchor that was witnessed by the as-of time. */
  byAsOf: number;
};

export function witnessedTimes({ question, state }: Witnessing): Times {
  const times: Times = { first_witnessed: null, last_witnessed: null, witnessed: [], byAsOf: 0 };
  if (state.split) return times;
  const required = requiredLength(question, state);
  const firsts = state.timelines.map(({ server, first }) => ({ server, time: first }));
  // To keep the list short, neighbouring ranges are merged `step` at a time, and `step` doubles whenever the list is
  // full. A merged range takes the later time, by which a quorum still had all of it.
  let step = 1;
  let joined = 1;
  for (const { from, to, witnessed: time } of witnessedRanges(question.policy, state.timelines)) {
    times.first_witnessed ??= Math.min(time, quorumTime(question.policy, firsts));
    if (from <= required) times.last_witnessed = time;
    if (time <= (question.asOf ?? 0)) times.byAsOf = to;
    const last = times.witnessed.at(-1);
    if (last && (last.time === time || joined++ < step)) {
      mergeInto(last, { from, to, time });
    } else {
      times.witnessed.push({ from, to, time });
      joined = 1;
    }
    if (times.witnessed.length > MAX_WITNESSED_RANGES) {
      times.witnessed = mergePairs(times.witnessed);
      step *= 2;
    }
  }
  return times;
}

function mergeInto(earlier: Witnessed, later: Witnessed | undefined): Witnessed {
  return later ? Object.assign(earlier, { to: later.to, time: Math.max(earlier.time, later.time) }) : earlier;
}

function mergePairs(ranges: readonly Witnessed[]): Witnessed[] {
  return ranges.flatMap((one, at) => (at % 2 === 0 ? mergeInto(one, ranges[at + 1]) : []));
}

/** Whether a quorum gave a date for each anchor, so that none had to take the date of a later one. */
export function isExactlyDated({ question, state }: Witnessing): boolean {
  return areQuorum(question.policy, serversOf(state.timelines.filter(({ isExact }) => isExact)));
}

/** Whether a quorum said when it had a chain. Otherwise there is only the time of its latest cosignatures. */
export function isDated({ question, state }: Witnessing): boolean {
  return areQuorum(question.policy, serversOf(state.timelines.filter(({ status }) => status)));
}

export function lateFinding({ from, to, claimed, witnessed }: LateRange, isExact: boolean): Finding {
  const when = isExact ? 'not witnessed before' : 'not shown to be witnessed before';
  const message =
    `${capitalise(rangeWithVerb(from, to, 'claims the time', 'claim times from'))} ${formatTime(claimed)}${from === to ? '' : ' on'}, and ` +
    `${from === to ? 'was' : 'were'} ${when} ${formatTime(witnessed)}, ${duration(witnessed - claimed)} later.`;
  return { code: 'late-witnessing', message, record: from };
}

/** The latest as-of time at which a chain's first `records` would be all that is required, if there is one. */
export function latestAsOf({ question, state }: Witnessing, records: number): number | undefined {
  let asOf = question.now;
  for (const { ends, times, rounding, status } of state.timelines) {
    if (status?.scanned && anchoredLength(status) > records)
      asOf = Math.min(asOf, status.scanned.lackedAt(records + 1));
    for (const [at, end] of ends.entries()) if (end > records) asOf = Math.min(asOf, times[at]! - 1 - rounding);
  }
  return asOf >= (question.since ?? 0) && !checkAsOf({ ...question, asOf }, state, records) ? asOf : undefined;
}

/** Whether enough mirrors had the tenant by `time` for it to work as an as-of time. */
export function hadTenantBy(question: Question, since: ReadonlyMap<Server, number>, time: number): boolean {
  return meetOrBlockQuorum(
    question,
    [...since.keys()].filter((server) => since.get(server)! <= time),
  );
}
