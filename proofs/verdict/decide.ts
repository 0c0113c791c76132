// This folder decides verdicts. It takes the policy, the question, the time, the servers' bytes and the records, believes
// nothing that it has not checked, and gives codes and numbers. It reads no clock, asks no server and writes no sentence.

import { OtherTextError } from '../json/records.js';
import type { ChainInput } from '../profiles/chain-files.js';
import type { Demands, Profile, Reader } from '../profiles/profile.js';
import { chooseReader, profileName } from '../profiles/registry.js';
import { checkAsOf, requiredLength } from './as-of.js';
import type { ChainState } from './chain-state.js';
import { Comparison, type Failure, type VerifyHooks } from './comparison.js';
import { DelayCheck } from './delay.js';
import type { Question } from './inputs.js';
import { checkAge, checkComplete, checkOneView } from './poll.js';
import type { Outcome } from './reasons.js';

/** Which chain the records must be, and how to read them. */
export interface ChainSubject extends Demands {
  tenant?: string;
  chain?: string;
  profile?: string | Profile;
  /** In place of the profile's own, one that asks more of each record. */
  reader?: Reader;
}

/** What the servers said of the chain, in answer to which question. */
export interface Witnessing {
  question: Question;
  state: ChainState;
}

export interface ChainDecision {
  /** Absent for `verified`. */
  outcome?: Outcome;
  subject: ChainSubject;
  /** Absent without a policy. */
  witnessing?: Witnessing;
  file: Comparison;
  failure?: Failure;
  delays?: DelayCheck;
  profile?: string;
  /** Set if the file was left unread, since no answer names its profile. */
  isUnread: boolean;
  /** The longest anchor that the file matches and the quorum vouches for. */
  covered: number;
  /** How many records follow that. One that is half written counts. */
  tail: number;
}

/**
 * Holds the records against what the servers said of their chain, which `chain-state.ts` has checked.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export async function decideChain(
  witnessing: Witnessing | undefined,
  subject: ChainSubject,
  input: ChainInput,
  hooks: VerifyHooks = {},
): Promise<ChainDecision> {
  const read = await readRecords(witnessing, subject, input, hooks);
  const { file, failure, covered, tail, delays } = read;
  if (!witnessing) return { ...read, outcome: { reason: failure?.reason ?? 'no-policy' } };

  // The steps of docs/verdict.md, in the order in which their reasons rank.
  const { question, state } = witnessing;
  const outcome: Outcome | undefined =
    checkOneView(state) ??
    (failure && { reason: failure.reason }) ??
    checkComplete(question, state) ??
    unless(state.anchors.isWhole, 'no-history') ??
    unless(covered > 0, 'not-anchored') ??
    checkAsOf(question, state, file.records) ??
    unless(tail <= question.allowTail, 'unanchored-tail') ??
    checkAge(question, state) ??
    unless(delays!.lateRecords === 0, 'witnessed-late');
  return { ...read, outcome };
}

export function unless(holds: boolean, reason: Outcome['reason']): Outcome | undefined {
  return holds ? undefined : { reason };
}

async function readRecords(
  witnessing: Witnessing | undefined,
  subject: ChainSubject,
  input: ChainInput,
  hooks: VerifyHooks,
): Promise<ChainDecision> {
  const { question, state } = witnessing ?? {};
  const delays = state && new DelayCheck(question!, state);
  const onRecord: VerifyHooks['onRecord'] = (head, position, line, time) => {
    if (time !== undefined) delays?.add(position, time);
    hooks.onRecord?.(head, position, line, time);
  };
  const { onObject, onOpening, onFinding } = hooks;
  const file = new Comparison({ ...subject, anchored: state, onRecord, onObject, onOpening, onFinding });
  const named = state?.profile ?? profileName(subject.profile);
  let isUnread = false;
  try {
    await file.read(subject.reader ?? chooseReader(state?.profile, subject.profile), input);
  } catch (error) {
    // Text that names no profile may be a sound chain of lines, which only the answers that are lacking could tell.
    const mayBeLines = error instanceof OtherTextError && !subject.reader && named === undefined;
    isUnread = mayBeLines && state !== undefined && checkComplete(question!, state) !== undefined;
    // A split view outranks whatever is wrong with the file, even that it cannot be read.
    if (!isUnread && !state?.split) throw error;
  }

  const covered = state && !state.split ? Math.min(state.vouched, file.matched) : 0;
  const failure = state?.split ? undefined : file.failure(state ? requiredLength(question!, state) : 0);
  const tail = file.records + (file.unfinishedLine === undefined ? 0 : 1) - covered;
  const profile = named ?? file.identity?.profile;
  return { subject, witnessing, file, failure, delays, profile, isUnread, covered, tail };
}
