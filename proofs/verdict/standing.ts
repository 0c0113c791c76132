import { counted } from '../counted.js';
import { toBase64 } from '../encoding.js';
import { meetsQuorum, type Policy, type PolicyWitness } from '../tlog/policy.js';
import type { Finding } from '../profiles/profile.js';
import { anchoredLength, type Answer } from './answers.js';
import type { Answers, Statement } from './panel.js';
import { witnessesAmong, type Party } from './parties.js';
import type { Report } from './report.js';
import type { Witnessing } from './timeline.js';
import type { AnchorPoint } from '../anchor/history.js';

// What the policy's quorum makes of the answers, before the file is read.

function cosignersOf({ checkpoint }: Statement): PolicyWitness[] {
  return checkpoint.cosigners.map(({ witness }) => witness);
}

/** Only if the silent witnesses could not meet the quorum by themselves can no witnessed anchor be missing. */
export function areComplete(policy: Policy, answered: readonly Party[]): boolean {
  if (policy.quorum === 'none') return answered.some(({ witness }) => !witness);
  const heard = witnessesAmong(answered);
  const silent = policy.witnesses.filter((witness) => !heard.includes(witness));
  return !meetsQuorum(policy, silent);
}

/** How far a set of answers can be relied on to leave nothing out. */
export interface Assurance {
  complete: boolean;
  /** The latest time by which they are complete, or else that of the oldest. Infinity if they are fresh. */
  heardAt: number;
}

export function assuranceOf(policy: Policy, { all, answered }: Answers): Assurance {
  const since = (time: number): Party[] =>
    answered.filter((party) => all.every((one) => one.party !== party || one.madeAt >= time));
  const times = all.map(({ madeAt }) => madeAt);
  const enough = times.filter((time) => areComplete(policy, since(time)));
  return { complete: enough.length > 0, heardAt: enough.length > 0 ? Math.max(...enough) : Math.min(...times) };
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
  const byTime = answers.toSorted((a, b) => a.times![field] - b.times![field]);
  const enough = byTime.find((_, last) =>
    meetsQuorum(policy, witnessesAmong(byTime.slice(0, last + 1).map(({ party }) => party))),
  );
  return (enough ?? byTime.at(-1))?.times![field] ?? null;
}

function isTimed({ party, latest, times }: Answer): boolean {
  return Boolean(party.witness && latest && times);
}

export function witnessedTimes(
  policy: Policy,
  answers: readonly Answer[],
): Pick<Report, 'first_witnessed' | 'last_witnessed'> {
  const witnessed = answers.filter(isTimed);
  const longest = Math.max(0, ...witnessed.map(anchoredLength));
  const upToDate = witnessed.filter((answer) => anchoredLength(answer) === longest);
  return {
    first_witnessed: timeOfQuorum(policy, witnessed, 'first'),
    last_witnessed: timeOfQuorum(policy, upToDate, 'last'),
  };
}

/** A status dates two anchors: the records of the latest came at `last`, and none came before `first`. */
export function witnessedStretches(
  policy: Policy,
  answers: readonly Answer[],
  anchors: Iterable<AnchorPoint>,
): Witnessing[] {
  const { first_witnessed: first, last_witnessed: last } = witnessedTimes(policy, answers);
  if (first === null || last === null) return [];
  const to = Math.max(...answers.filter(isTimed).map(anchoredLength));
  let before = 0;
  for (const { length } of anchors) if (length < to) before = length;
  if (first === last) return [{ from: 1, to, time: first }];
  return [
    { from: 1, to: before, time: first },
    { from: before + 1, to, time: last },
  ];
}

/** Of the checkpoints shown: one that meets the quorum if any does, then the largest, then the most cosigned. */
export function bestCheckpoint(policy: Policy, answers: readonly Statement[]): Report['checkpoint'] {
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
    if (!refuting || answer.asOf !== undefined) return [];
    const message =
      `${answer.party.name} left out the anchor of ${counted(anchoredLength(refuting), 'record')} that ${refuting.party.name} ` +
      'proves: either its status is false or the log showed it another history.';
    return [{ code: 'false-status', message }];
  });
}
