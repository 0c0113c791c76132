import type { Policy } from '../tlog/policy.js';
import type { Server } from './inputs.js';
import { quorumTime } from './quorum.js';
import type { Timeline } from './timeline.js';

/** A run of records, `from` to `to` inclusive, within which no server's date changes. */
export interface WitnessedRange {
  from: number;
  to: number;
  /** The time by which a quorum had these records. */
  witnessed: number;
  /** Each server that has these records, with the time by which it had them. */
  had: { server: Server; time: number }[];
}

/** Merges the servers' timelines into ranges, from the first record that they date to the last that a quorum has. */
export function* witnessedRanges(policy: Policy, timelines: readonly Timeline[]): Generator<WitnessedRange, void> {
  let cursors = timelines.map((timeline) => ({ timeline, at: 0 }));
  for (let from = (timelines[0]?.after ?? 0) + 1; ;) {
    cursors = cursors.filter(({ timeline }) => timeline.end >= from);
    for (const cursor of cursors) if (cursor.timeline.ends[cursor.at]! < from) cursor.at++;
    const had = cursors.map(({ timeline, at }) => ({ server: timeline.server, time: timeline.times[at]! }));
    const witnessed = quorumTime(policy, had);
    if (witnessed === Infinity) return;
    const to = Math.min(...cursors.map(({ timeline, at }) => timeline.ends[at]!));
    yield { from, to, witnessed, had };
    from = to + 1;
  }
}

/**
 * Returns a function that finds the range which holds a record, or undefined if no quorum has the record. It only moves
 * forward, so call it with positions that never decrease.
 */
export function witnessedRangeFinder(
  policy: Policy,
  timelines: readonly Timeline[],
): (record: number) => WitnessedRange | undefined {
  const ranges = witnessedRanges(policy, timelines);
  let current = ranges.next().value;
  return (record) => {
    while (current && current.to < record) current = ranges.next().value;
    return current ?? undefined;
  };
}
