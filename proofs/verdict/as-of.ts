import type { ChainState } from './chain-state.js';
import type { Question, Server } from './inputs.js';
import { serversOf } from './poll.js';
import { areComplete, areQuorum } from './quorum.js';
import type { Outcome } from './reasons.js';
import { anchoredLength, type StatusAnswer } from './statuses.js';
import { givesDates } from './timelines.js';

/**
 * How many records a file must have: all that were anchored or, with `asOf`, all that any one mirror dates at or before
 * that time.
 */
export function requiredLength({ asOf }: Question, { anchored, timelines }: ChainState): number {
  return asOf === undefined ? anchored : Math.max(0, ...timelines.map((timeline) => timeline.lengthAt(asOf)));
}

/**
 * Decides whether `asOf` excuses a file that ends after `records` although more was anchored. Two things must hold:
 * 1. So many mirrors say that the later anchors came after `asOf` that no quorum could have had one earlier.
 * 2. Enough of those mirrors already had the chain at `asOf` (or, in an audit, had the tenant's first chain).
 *
 * Returns undefined if both hold, or if there is nothing to excuse.
 */
export function checkAsOf(question: Question, state: ChainState, records: number): Outcome | undefined {
  const { policy, asOf } = question;
  if (asOf === undefined || records >= state.anchored) return undefined;
  const denying = state.answers.filter(
    (answer) => givesDates(question, answer.server) && deniesLaterAnchors(state, answer, records, asOf),
  );
  if (!areComplete(policy, serversOf(denying))) return { reason: 'no-history', cause: 'undated' };

  // A mirror that joined after `asOf` dates every anchor after it, and so would excuse any truncation. `sinceOf` is the
  // time at which a mirror first had the chain or the tenant.
  const sinceOf = ({ server, times }: StatusAnswer): number =>
    Math.min(times?.first ?? Infinity, state.tenantSince?.get(server) ?? Infinity);
  const following = serversOf(denying.filter((answer) => sinceOf(answer) <= asOf));
  return meetOrBlockQuorum(question, following) ? undefined : { reason: 'not-anchored', cause: 'joined-late' };
}

/**
 * Whether these servers meet the quorum, or every quorum includes one of them. If neither holds, the log could have had
 * a checkpoint witnessed without them.
 */
export function meetOrBlockQuorum({ policy }: Question, servers: readonly Server[]): boolean {
  return areQuorum(policy, servers) || areComplete(policy, servers);
}

/**
 * Whether the server states that at `asOf` it had no anchor longer than `records`. An anchor that it does not date may
 * have come before `asOf`.
 */
function deniesLaterAnchors({ timelines }: ChainState, answer: StatusAnswer, records: number, asOf: number): boolean {
  const { server, madeAt, times, earlier, scanned } = answer;
  // An answer made before `asOf` says nothing about what had arrived by `asOf`.
  if (madeAt < asOf) return false;
  if (anchoredLength(answer) <= records) return true;
  if (scanned) return scanned.lackedAt(records + 1) >= asOf;
  const timeline = timelines.find((one) => one.server === server)!;
  if (timeline.isExact) return timeline.lengthAt(asOf) <= records;
  // Without a full timeline, two things can still show it: a version 1 bundle's earlier status, or a first anchor that
  // itself came after `asOf`.
  if (earlier && Math.min(earlier.asOf, earlier.madeAt) >= asOf && anchoredLength(earlier) <= records) return true;
  return times !== undefined && times.first > asOf;
}
