import type { ChainState } from './chain-state.js';
import type { Question, Server } from './inputs.js';
import { serversOf } from './poll.js';
import { areComplete, areQuorum } from './quorum.js';
import type { Outcome } from './reasons.js';
import { anchoredLength, type StatusAnswer } from './statuses.js';
import { givesDates } from './timelines.js';

/** How many records a file must have: all that were anchored, or all that any mirror dates at or before `asOf`. */
export function requiredLength({ asOf }: Question, { anchored, timelines }: ChainState): number {
  return asOf === undefined ? anchored : Math.max(0, ...timelines.map((timeline) => timeline.lengthAt(asOf)));
}

/** Whether the mirrors show that the anchors past the first `records` all came after `asOf`. */
export function checkAsOf(question: Question, state: ChainState, records: number): Outcome | undefined {
  const { policy, asOf } = question;
  if (asOf === undefined || records >= state.anchored) return undefined;
  const denying = state.answers.filter(
    (answer) => givesDates(question, answer.server) && deniesLaterAnchors(state, answer, records, asOf),
  );
  if (!areComplete(policy, serversOf(denying))) return { reason: 'no-history', cause: 'undated' };

  // A mirror that joined later dates everything after that time, and would let any cut pass.
  const sinceOf = ({ server, times }: StatusAnswer): number =>
    Math.min(times?.first ?? Infinity, state.tenantSince?.get(server) ?? Infinity);
  const following = serversOf(denying.filter((answer) => sinceOf(answer) <= asOf));
  return countForQuorum(question, following) ? undefined : { reason: 'not-anchored', cause: 'joined-late' };
}

/** Whether these servers make a quorum, or every quorum needs one of them. Any others the log can do without. */
export function countForQuorum({ policy }: Question, servers: readonly Server[]): boolean {
  return areQuorum(policy, servers) || areComplete(policy, servers);
}

/** Whether the server says that by `asOf` it had no anchor past `records`. An anchor that it does not date may be one. */
function deniesLaterAnchors({ timelines }: ChainState, answer: StatusAnswer, records: number, asOf: number): boolean {
  const { server, madeAt, times, earlier } = answer;
  if (madeAt < asOf) return false;
  if (anchoredLength(answer) <= records) return true;
  const timeline = timelines.find((one) => one.server === server)!;
  if (timeline.isExact) return timeline.lengthAt(asOf) <= records;
  if (earlier && Math.min(earlier.asOf, earlier.madeAt) >= asOf && anchoredLength(earlier) <= records) return true;
  return times !== undefined && times.first > asOf;
}
