import { toBase64 } from '../encoding.js';
import { messageOf } from '../errors.js';
import type { Finding } from '../profiles/profile.js';
import { formatTime } from '../time.js';
import { meetsQuorum, type Policy, type PolicyWitness } from '../tlog/policy.js';
import { AnswerFault, type FaultCode, type SplitView } from '../verdict/faults.js';
import type { Question } from '../verdict/inputs.js';
import { answeredAt, timeOfVerdict, type Poll } from '../verdict/poll.js';
import type { Outcome } from '../verdict/reasons.js';
import type { CheckedAnswer } from '../verdict/statements.js';
import { anchoredLength, type StatusAnswer } from '../verdict/statuses.js';
import type { Summary } from './report.js';
import { countWithNoun, duration } from './words.js';

// The parts of a report that describe the servers' answers, for one chain or for a whole tenant.

const FAULTS: Record<FaultCode, string> = {
  'wrong-key': 'its answer is not signed by its key in the policy',
  'other-log': 'its answer is about another log',
  'other-nonce': 'its answer does not carry our nonce, so it may be an old one',
  'other-time': 'its answer is as of another time',
  'other-subject': 'its answer is about another chain or another tenant',
  'other-tree': 'the checkpoint is of another tree than its answer',
  'no-proof': 'the status comes with no proof of its latest anchor',
  'proof-of-other-tree': 'the proof is of another tree than the status',
  'proof-of-other-anchor': 'the proof is of another anchor than the status names',
  'history-of-other-anchor': 'its history does not lead to the latest anchor',
  'timeline-gap': 'its timeline leaves out an anchor',
  'too-long': 'its list is longer than this verifier reads',
  'more-chains-than-leaves': 'the roster lists more chains than the log has leaves',
  'tags-end-early': 'its tags break off',
  'tag-of-other-tenant': 'it lists a chain of another tenant',
  'tag-twice': 'it lists a chain twice',
  'tags-of-other-roster': 'its tags do not give the digest in its roster',
  'no-tags': "nobody gave the full list of the tenant's chains",
  'not-cosigned': 'the checkpoint that it serves does not bear its cosignature',
  'undated-cosignature': 'its cosignature has no time, so it may be of any older tree',
  'no-kept-checkpoints': 'the log did not give its earlier cosignatures',
  'no-leaves': 'nobody gave the leaves under its checkpoint',
  'leaves-of-other-tree': 'the leaves that were given for its checkpoint give another root',
};

/** A report's two lists of sentences: what was checked, and what was not. */
export type Scope = Pick<Summary, 'checked' | 'not_checked'>;

export function describeError(error: unknown): string {
  if (!(error instanceof AnswerFault)) return messageOf(error);
  return FAULTS[error.code] + (error.cause === undefined ? '' : `: ${describeError(error.cause)}`);
}

export function describeSplit(split: SplitView): string {
  if (split.kind === 'anchor-rule') return `leaf ${split.index} is an anchor of this chain, and ${split.rule}`;
  const [{ name: one }, { name: other }] = split.servers;
  if (split.kind === 'roots')
    return `${one} and ${other} show different logs of size ${split.size}, each signed by the log`;
  return {
    anchors: `${one} and ${other} name anchors that cannot belong to one chain`,
    history: `the latest anchor that ${one} names is not in ${other}'s history`,
    rosters: `${one} and ${other} list different chains for the tenant`,
    trees: `the log that ${one} shows does not extend the one that ${other} shows`,
  }[split.kind];
}

/**
 * The sentence for an outcome that follows from the servers' answers alone. Undefined for any other outcome.
 * @param hidden a phrase for what cannot be ruled out if too few servers answered.
 */
export function describePoll(
  { reason, cause }: Outcome,
  question: Question,
  poll: Poll,
  hidden: string,
): string | undefined {
  const answered = formatTime(answeredAt(question, poll));
  const asOf = formatTime(question.asOf ?? 0);
  if (cause === 'next-generation' && reason !== 'no-witness')
    return 'The answers do not rule out that the file was rotated, and that a later generation is missing.';
  if (reason === 'split-view') return `The log has two different histories: ${describeSplit(poll.split!)}.`;
  if (reason === 'no-witness') return 'The policy needs no witness, so only the log says what was anchored.';
  if (reason === 'no-answer') return `Too few answered to rule out ${hidden}.`;
  if (cause === 'undated')
    return `More has been anchored than is here, and too few gave dates to show that it came after ${asOf}.`;
  if (cause === 'joined-late') {
    return `More has been anchored than is here, and too few witnesses had any of it by ${asOf} to say what there was then.`;
  }
  if (cause === 'before-as-of') return `The answers are from ${answered}, before the time asked about.`;
  if (cause === 'before-head') return `The answers are from ${answered}, before the head was logged.`;
  if (cause === 'no-nonce')
    return `The verdict needs cosignatures of ${answered}, which carry no nonce and may be older than yours.`;
  if (reason === 'stale')
    return `The answers speak only up to ${answered}, which is over ${duration(question.maxAge)} ago.`;
  return undefined;
}

export function summariseAnswers(
  question: Question,
  poll: Poll,
): Pick<Summary, 'checkpoint' | 'answered' | 'silent' | 'as_of' | 'since'> {
  const silent = poll.silent.map(({ server }) => server.name);
  return {
    checkpoint: bestCheckpoint(question.policy, poll.answers),
    answered: [question.origin, ...question.policy.witnesses.map(({ name }) => name)].filter((name) =>
      poll.answers.some(({ server }) => server.name === name),
    ),
    silent,
    as_of: timeOfVerdict(question, poll),
    since: question.since ?? null,
  };
}

/** Picks the checkpoint to report: one that meets the quorum if any does, then the largest, then the most cosigned. */
function bestCheckpoint(policy: Policy, answers: readonly CheckedAnswer[]): Summary['checkpoint'] {
  const cosignersOf = ({ checkpoint }: CheckedAnswer): PolicyWitness[] =>
    checkpoint.cosigners.map(({ witness }) => witness);
  const quorate = answers.filter((answer) => meetsQuorum(policy, cosignersOf(answer)));
  const [best] = (quorate.length > 0 ? quorate : answers).toSorted(
    (a, b) => b.checkpoint.size - a.checkpoint.size || cosignersOf(b).length - cosignersOf(a).length,
  );
  if (!best) return null;
  const { origin, size, root } = best.checkpoint;
  const ofThatTree = answers.filter(({ checkpoint }) => toBase64(checkpoint.root) === toBase64(root));
  const cosigners = [...new Set(ofThatTree.flatMap(cosignersOf))].map(({ name }) => name);
  return { origin, size, root: toBase64(root), cosigners };
}

/**
 * Says what the servers' answers did and did not establish.
 * @param subject a phrase for what the servers were asked about.
 * @param bundleNonce set if the answers came from a bundle.
 */
export function scopeOfAnswers(question: Question, poll: Poll, subject: string, bundleNonce?: string): Scope {
  const checked: string[] = [];
  const not_checked: string[] = [];
  const namesOf = (isSigned: boolean): string =>
    poll.answers.flatMap(({ server, signed }) => (Boolean(signed) === isSigned ? server.name : [])).join(', ');
  const occasion = bundleNonce === undefined ? 'made for this check' : `from a bundle with the nonce ${bundleNonce}`;
  if (namesOf(true)) checked.push(`Signed statements of ${subject}, ${occasion}, from ${namesOf(true)}.`);
  if (namesOf(false)) {
    checked.push(`Every leaf under a checkpoint cosigned by ${namesOf(false)}.`);
    not_checked.push(
      `Exactly when ${namesOf(false)} took each anchor: the dates are those of cosignatures that the log has kept.`,
    );
  }

  const time = answeredAt(question, poll);
  if (time !== Infinity) not_checked.push(`What was anchored after ${formatTime(time)}, when the answers were made.`);
  if (question.asOf !== undefined) not_checked.push('What was anchored after the as-of time and is not here.');
  if (question.since !== undefined)
    not_checked.push(`What was witnessed before ${formatTime(question.since)} and is not here.`);
  if (question.policy.quorum === 'none')
    not_checked.push('Whether the log hid an anchor: the policy needs no witness.');
  for (const { server, error } of poll.silent) not_checked.push(`What ${server.name} knows: ${describeError(error)}.`);
  return { checked, not_checked };
}

/** Finds statuses that omit an anchor which another answer proves at an index inside their tree. */
export function findFalseStatuses(answers: readonly StatusAnswer[]): Finding[] {
  return answers.flatMap((answer) => {
    const refuting = answers.find(
      (other) => anchoredLength(other) > anchoredLength(answer) && other.latest!.index < answer.checkpoint.size,
    );
    if (!refuting) return [];
    const message =
      `${answer.server.name} left out the anchor of ${countWithNoun(anchoredLength(refuting), 'record')} that ` +
      `${refuting.server.name} proves: either its status is false or the log showed it another history.`;
    return [{ code: 'false-status', message }];
  });
}
