// This folder decides verdicts. Its inputs (inputs.ts) are the policy, the question, the time and the servers' bytes,
// plus the records, and its output is reason codes and numbers. Start at `decideChain` below, which lists the checks.
// query.ts gathers and checks what the servers say, and comparison.ts compares the file with it.
// Nothing here may believe a server without checking, read a clock, do its own I/O or word a report.

import { NotJsonProfileError } from '../json/records.js';
import { parseScheme } from '../private/scheme.js';
import type { ChainInput } from '../profiles/chain-files.js';
import { profileName } from '../profiles/registry.js';
import { latestPossibleTime } from '../time.js';
import { checkAsOf, requiredLength } from './as-of.js';
import type { ChainState } from './chain-state.js';
import { Comparison, type Failure, type VerifyHooks } from './comparison.js';
import { DelayCheck } from './delay.js';
import { checkExpiry, witnessedTimeOf } from './expiry.js';
import type { Question } from './inputs.js';
import { checkAge, checkComplete, checkNoSplitView } from './poll.js';
import { planReading, type ChainSubject, type Reading } from './reading.js';
import { verdictOf, type Outcome } from './reasons.js';

/** The question that the verifier asked, together with what the servers said about the chain. */
export interface Witnessing {
  question: Question;
  state: ChainState;
}

/** The verdict on one chain, and the facts that `report/` needs to explain it. */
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
  /** What the person verifying lacks, if the file could not be compared with the anchors. */
  lacking?: Outcome;
  /** Whether the file was left unread, because its profile is unknown here or too few servers answered to name it. */
  isUnread: boolean;
  /** The length of the longest anchor that the file matches and the quorum vouches for. */
  covered: number;
  /** How many records no anchor covers. Half a record counts as one. */
  tail: number;
  /** How many records are absent from the start. For an empty file, that is all that it must reach. */
  absent: number;
  /** Set if the question does not excuse those. */
  unexcused?: Outcome;
  /** What is wrong with the records that are there, if `failure` is about the absent ones. */
  laterFailure?: Failure;
}

/**
 * Reaches the verdict on one chain, by comparing its records with the checked answers from `queryChain`. Without
 * `witnessing` there is no policy, and only the file's own hashes are checked.
 * @throws `bad-argument` for a wrong call, and `unreadable` for a file that cannot be read as records.
 */
export async function decideChain(
  witnessing: Witnessing | undefined,
  subject: ChainSubject,
  input: ChainInput,
  hooks: VerifyHooks = {},
): Promise<ChainDecision> {
  const read = await readRecords(witnessing, subject, input, hooks);
  const { file, failure, covered, tail, delays, absent } = read;
  if (!witnessing) return { ...read, outcome: { reason: failure?.reason ?? 'no-policy' } };

  // The steps of docs/reference/verdicts.md, in the order in which their reasons rank. Each gives undefined if it
  // passes, so the first that does not pass decides, and the chain is verified only if all do.
  const { question, state } = witnessing;
  const outcome: Outcome | undefined =
    checkNoSplitView(state) ??
    (failure && { reason: failure.reason }) ??
    checkComplete(question, state) ??
    unless(state.anchors.isWhole && !file.interruption, 'no-history') ??
    read.unexcused ??
    // A server that left out a history's first anchors would otherwise make any number of records a partial batch.
    unless(
      file.partial === 0 || witnessedTimeOf(question, state, absent + file.partial) < question.since!,
      'no-history',
    ) ??
    read.lacking ??
    unless(covered > 0 || (absent > 0 && isEmpty(file)), 'not-anchored') ??
    checkAsOf(question, state, Math.max(file.records, absent)) ??
    unless(tail <= question.allowTail, 'unanchored-tail') ??
    checkAge(question, state) ??
    unless(delays!.lateRecords === 0, 'witnessed-late') ??
    (file.outside.some(({ mayHoldRecords }) => mayHoldRecords)
      ? { reason: 'unchecked-files', cause: 'outside' }
      : undefined);
  return { ...read, outcome };
}

/**
 * Decides with the anchors of the period alone, and once more with further ones if the records go on past those.
 * @param decide must fetch the anchors at least up to the record `last`, and read the records anew.
 */
export async function decideWithinPeriod<Decision extends Pick<ChainDecision, 'witnessing' | 'file'>>(
  decide: (last: number) => Promise<Decision>,
): Promise<Decision> {
  const decision = await decide(0);
  const { history, beyond = [], isWhole } = decision.witnessing?.state.anchors ?? {};
  const { records } = decision.file;
  return isWhole && beyond.length > 0 && records > history!.end ? decide(records) : decision;
}

/** Turns a condition into a check: returns an outcome with this reason unless the condition holds. */
export function unless(holds: boolean, reason: Outcome['reason']): Outcome | undefined {
  return holds ? undefined : { reason };
}

function isEmpty({ records, first, unfinishedLine, badRecord }: Comparison): boolean {
  return records < first && unfinishedLine === undefined && !badRecord;
}

/** Reads the file once, comparing it with the anchors and measuring delays. Leaves `outcome` to the caller. */
async function readRecords(
  witnessing: Witnessing | undefined,
  subject: ChainSubject,
  input: ChainInput,
  hooks: VerifyHooks,
): Promise<ChainDecision> {
  const { question, state } = witnessing ?? {};
  const since = question?.since ?? subject.since;
  const delays = state && new DelayCheck(question!, state);
  let firstRecord: { line: number; time?: string } | undefined;
  const onRecord: VerifyHooks['onRecord'] = (head, position, line, time) => {
    firstRecord ??= { line, time };
    if (time !== undefined) delays?.add(position, time);
    hooks.onRecord?.(head, position, line, time);
  };
  const { onObject, onOpening, onFinding } = hooks;
  const { reader, anchored, lacking } = await planReading(state, subject).catch((error: unknown): Reading => {
    // A split view outranks a wrong call too, since the answers may differ in the profile that they name.
    if (state?.split) return {};
    throw error;
  });
  const file = new Comparison({ ...subject, anchored, onRecord, onObject, onOpening, onFinding, skipsFragments: true });
  const namedProfile = state?.profile ? parseScheme(state.profile).profile : profileName(subject.profile);
  let isUnread = !reader;
  try {
    if (reader) await file.read(reader, input);
  } catch (error) {
    // Text of no JSON profile may still be a valid `lines` chain, which only its anchors would tell. If too few servers
    // answered, report that, and do not call the file unreadable.
    const mayBeLines = error instanceof NotJsonProfileError && !subject.reader && namedProfile === undefined;
    isUnread = mayBeLines && state !== undefined && checkComplete(question!, state) !== undefined;
    // A split view outranks whatever is wrong with the file, even that it cannot be read.
    if (!isUnread && !state?.split) throw error;
  }

  const isCompared = !state?.split && reader !== undefined;
  const required = state ? requiredLength(question!, state) : 0;
  const vouched = state && isCompared ? Math.min(state.vouched, file.matched) : 0;
  const covered = vouched >= file.first + file.partial ? vouched : 0;
  const unfinished = file.fragments.length + (file.unfinishedLine === undefined ? 0 : 1);
  const tail = file.records - (covered > 0 ? covered - file.partial : file.first - 1) + unfinished;
  const profile = namedProfile ?? file.identity?.profile;
  const absent = isCompared && isEmpty(file) && since !== undefined ? required : file.first - 1;
  const decision = { subject, witnessing, file, delays, profile, lacking, isUnread, covered, tail, absent };
  if (!isCompared) return decision;
  const failure = file.failure(required);
  if (absent === 0) return { ...decision, failure };

  const time = covered > 0 && file.partial === 0 ? firstRecord!.time : undefined;
  const next = { claimed: time === undefined ? undefined : latestPossibleTime(time) };
  const start = isEmpty(file) ? ({ failure: 'truncated' } as const) : ({ failure: 'sequence-mismatch', next } as const);
  const withoutPolicy = unless(since !== undefined, start.failure);
  const unexcused = state ? checkExpiry(question!, state, { records: absent, ...start }) : withoutPolicy;
  if (verdictOf(unexcused) !== 'failed')
    return { ...decision, unexcused, failure: isEmpty(file) ? undefined : failure };
  if (isEmpty(file)) return { ...decision, unexcused, failure };
  const line = firstRecord?.line ?? file.badRecord?.line ?? 1;
  return { ...decision, unexcused, failure: file.absentStart(line), laterFailure: failure };
}
