import { isSameTree } from '../merkle/check.js';
import type { ServerFailure, SplitView } from './faults.js';
import type { Question, Replies, Server, SignedAnswer } from './inputs.js';
import { areComplete } from './quorum.js';
import type { Outcome } from './reasons.js';
import type { CheckedAnswer } from './statements.js';

// The checks that apply alike to a chain's statuses and to a tenant's rosters.

/** The result of asking every server one query: the valid answers, the servers that gave none, and any split view. */
export interface Poll<A extends CheckedAnswer = CheckedAnswer> {
  answers: A[];
  silent: ServerFailure[];
  split?: SplitView;
}

/** Sorts replies into valid answers and silent servers. An invalid reply counts the same as no reply. */
export function checkReplies<A extends CheckedAnswer>(
  servers: readonly Server[],
  replies: Replies,
  check: (server: Server, signed: SignedAnswer) => A,
): Poll<A> {
  const poll: Poll<A> = { answers: [], silent: [] };
  servers.forEach((server, position) => {
    const reply = replies[position]!;
    try {
      if (reply.status === 'rejected') throw reply.reason;
      poll.answers.push(check(server, reply.value));
    } catch (error) {
      poll.silent.push({ server, error });
    }
  });
  return { ...poll, split: findFork(poll.answers) };
}

/** Finds two answers whose checkpoints have the same size and different roots. The log must never sign both. */
export function findFork(answers: readonly CheckedAnswer[]): SplitView | undefined {
  for (const { server, checkpoint } of answers) {
    const first = answers.find((other) => other.checkpoint.size === checkpoint.size)!;
    if (!isSameTree(first.checkpoint, checkpoint)) {
      return { kind: 'roots', servers: [first.server, server], size: checkpoint.size };
    }
  }
  return undefined;
}

export function serversOf(answers: readonly { server: Server }[]): Server[] {
  return answers.map(({ server }) => server);
}

/** Whether enough servers answered that the silent witnesses could not meet the quorum by themselves. */
export function isComplete({ policy }: Pick<Question, 'policy'>, { answers }: Poll): boolean {
  return areComplete(policy, serversOf(answers));
}

/**
 * Dates the answers as a whole. It takes them from the newest back until they are complete, and gives the time of the
 * last one taken. Infinity if they were made for this check.
 *
 * A bundle can be pieced together from answers of different ages, so one new answer does not make it new.
 */
export function answeredAt({ policy }: Question, { answers }: Poll): number {
  const times = answers.map(({ madeAt }) => madeAt).sort((a, b) => b - a);
  const since = (time: number): Server[] => serversOf(answers.filter(({ madeAt }) => madeAt >= time));
  return times.find((time) => areComplete(policy, since(time))) ?? times.at(-1) ?? Infinity;
}

/** The time up to which a verdict holds, which is never in the future. Null means now. */
export function timeOfVerdict(question: Question, poll: Poll): number | null {
  const time = Math.min(question.asOf ?? Infinity, answeredAt(question, poll));
  return time === Infinity ? null : Math.min(time, question.now);
}

/** The check that the answers show no split view. */
export function checkNoSplitView({ split }: Poll): Outcome | undefined {
  return split && { reason: 'split-view' };
}

/** The check that enough servers answered to rule out a witnessed anchor, or a chain, that none of them reported. */
export function checkComplete(question: Question, poll: Poll): Outcome | undefined {
  if (question.policy.quorum === 'none' && !question.trustLog) return { reason: 'no-witness' };
  return isComplete(question, poll) ? undefined : { reason: 'no-answer' };
}

/** The check that answers from a bundle or a scan are no older than `asOf`, and within `maxAge`. */
export function checkAge(question: Question, poll: Poll): Outcome | undefined {
  const time = answeredAt(question, poll);
  if (time < (question.asOf ?? 0)) return { reason: 'stale', cause: 'before-as-of' };
  if (question.now - time > question.maxAge) return { reason: 'stale' };
  const withNonce = { ...poll, answers: poll.answers.filter(({ signed }) => signed) };
  const restsOnScan = question.needsNonce && isComplete(question, poll) && !isComplete(question, withNonce);
  return restsOnScan ? { reason: 'stale', cause: 'no-nonce' } : undefined;
}
