import { toBase64 } from '../encoding.js';
import { meetsQuorum, type Policy, type PolicyWitness } from '../tlog/policy.js';
import { anchoredLength, type Answer, type Answers, type Party } from './answers.js';
import type { Finding, Report } from './report.js';

// What the policy's quorum makes of the answers, before the file is read.

function witnessesAmong(parties: readonly Party[]): PolicyWitness[] {
  return parties.flatMap(({ witness }) => witness ?? []);
}

function cosignersOf({ checkpoint }: Answer): PolicyWitness[] {
  return checkpoint.cosigners.map(({ witness }) => witness);
}

/** Only if the silent witnesses could not meet the quorum by themselves can no witnessed anchor be missing. */
export function areComplete(policy: Policy, { answered, silent }: Pick<Answers, 'answered' | 'silent'>): boolean {
  if (policy.quorum === 'none') return answered.some(({ witness }) => !witness);
  return !meetsQuorum(policy, witnessesAmong(silent.map(({ party }) => party)));
}

/** A witness vouches for an anchor if its status, or a checkpoint that it cosigned, proves that one or a later one. */
export function vouchedLength(policy: Policy, answers: readonly Answer[]): number {
  const isVouchedFor = (length: number): boolean => {
    const proving = answers.filter((answer) => anchoredLength(answer) >= length);
    const signers = witnessesAmong(proving.map(({ party }) => party));
    return meetsQuorum(policy, [...signers, ...proving.flatMap(cosignersOf)]);
  };
  return Math.max(0, ...answers.map(anchoredLength).filter(isVouchedFor));
}

/** When enough witnesses had it, so that no one clock can backdate it; with too few, the latest time that any gave. */
function timeOfQuorum(policy: Policy, answers: readonly Answer[], field: 'first' | 'last'): number | null {
  const byTime = answers.toSorted((a, b) => a.status[field] - b.status[field]);
  const enough = byTime.find((_, last) =>
    meetsQuorum(policy, witnessesAmong(byTime.slice(0, last + 1).map(({ party }) => party))),
  );
  return (enough ?? byTime.at(-1))?.status[field] ?? null;
}

export function witnessedTimes(
  policy: Policy,
  answers: readonly Answer[],
): Pick<Report, 'first_witnessed' | 'last_witnessed'> {
  const witnessed = answers.filter(({ party, latest }) => party.witness && latest);
  const longest = Math.max(0, ...witnessed.map(anchoredLength));
  const upToDate = witnessed.filter((answer) => anchoredLength(answer) === longest);
  return {
    first_witnessed: timeOfQuorum(policy, witnessed, 'first'),
    last_witnessed: timeOfQuorum(policy, upToDate, 'last'),
  };
}

/** Of the checkpoints shown: one that meets the quorum if any does, then the largest, then the most cosigned. */
export function bestCheckpoint(policy: Policy, answers: readonly Answer[]): Report['checkpoint'] {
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

/** Statuses that leave out an anchor which another answer places inside their tree. */
export function doubtfulStatuses(answers: readonly Answer[]): Finding[] {
  return answers.flatMap((answer) => {
    const refuting = answers.find(
      (other) => anchoredLength(other) > anchoredLength(answer) && other.latest!.index < answer.checkpoint.size,
    );
    if (!refuting || answer.status.asOf !== undefined) return [];
    const message =
      `${answer.party.name} left out the anchor of ${anchoredLength(refuting)} records that ${refuting.party.name} ` +
      'proves: either its status is false or the log showed it another history.';
    return [{ code: 'false-status', message }];
  });
}
