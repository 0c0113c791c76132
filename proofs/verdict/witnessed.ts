import type { Policy } from '../tlog/policy.js';
import type { Server } from './inputs.js';
import { quorumTime } from './quorum.js';
import type { Timeline } from './timelines.js';

/** The records from `from` to `to`, which the same servers had by the same times. */
export interface Stretch {
  from: number;
  to: number;
  /** By when a quorum had them. */
  witnessed: number;
  /** By when each server that has them did. */
  had: { server: Server; time: number }[];
}

/** Merges the timelines, from the chain's first record to the last that a quorum has. */
export function* witnessedStretches(policy: Policy, timelines: readonly Timeline[]): Generator<Stretch, void> {
  let cursors = timelines.map((timeline) => ({ timeline, at: 0 }));
  for (let from = 1; ;) {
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

/** Gives the stretch that holds each record, for positions that never fall. */
export function stretchFinder(policy: Policy, timelines: readonly Timeline[]): (record: number) => Stretch | undefined {
  const stretches = witnessedStretches(policy, timelines);
  let current = stretches.next().value;
  return (record) => {
    while (current && current.to < record) current = stretches.next().value;
    return current ?? undefined;
  };
}
