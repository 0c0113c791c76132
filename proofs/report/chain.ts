import { toHex } from '../encoding.js';
import { quote } from '../errors.js';
import { parseScheme } from '../private/scheme.js';
import { formatTime } from '../time.js';
import type { Failure } from '../verdict/comparison.js';
import type { ChainDecision, Witnessing } from '../verdict/decide.js';
import type { FolderChain } from '../verdict/folder/recorders.js';
import { verdictOf } from '../verdict/reasons.js';
import { adviseOnChain, type CallMode } from './advice.js';
import { describePoll, findFalseStatuses, summariseAnswers } from './answers.js';
import { describeFailure } from './failure.js';
import { Findings } from './findings.js';
import { describeLacking } from './lacking.js';
import type { ChainReport } from './report.js';
import { scopeOfChain } from './scope.js';
import { describeAbsentDates, describeDoubtfulStart, describePeriod } from './start.js';
import { isExactlyDated, lateFinding, witnessedTimes } from './times.js';
import {
  between,
  capitalise,
  countWithNoun,
  describePlace,
  duration,
  firstFew,
  formatCount,
  range,
  rangeWithVerb,
} from './words.js';

type Decision = ChainDecision & Partial<Pick<FolderChain, 'notes' | 'unreadable'>>;
type Facts = Omit<ChainReport, 'detail' | 'advice' | 'findings' | 'checked' | 'not_checked'>;

/** Turns the decision on one chain into its report. */
export function explainChain(decision: Decision, call: CallMode, findings = new Findings()): ChainReport {
  const { witnessing, file } = decision;
  const { verdict, reason, ...facts } = collectFacts(decision);
  for (const late of facts.late) findings.onFinding(lateFinding(late, isExactlyDated(witnessing!)));
  return {
    verdict,
    reason,
    detail: describe(decision, { verdict, reason, ...facts }),
    advice: adviseOnChain(decision, call),
    ...facts,
    ...scopeOfChain(decision, findings, call),
    findings: [...findFalseStatuses(witnessing?.state.answers ?? []), ...findings.list(file)],
  };
}

function gapOf(failure?: Failure): Facts['gap'] {
  return failure?.gap ? { from: failure.gap.from, to: failure.gap.to } : null;
}

function collectFacts({
  outcome,
  subject,
  witnessing,
  file,
  failure,
  laterFailure,
  delays,
  profile,
  covered: end,
  absent,
  unexcused,
  unreadable,
}: Decision): Facts {
  const { byAsOf = 0, ...times } = witnessing ? witnessedTimes(witnessing) : {};
  const { question, state } = witnessing ?? {};
  const countUpTo = (position: number): number => Math.max(0, position - file.first - file.partial + 1);
  const records = file.records - file.first + 1;
  const { first_witnessed = null, last_witnessed = null } = times as Partial<Facts>;
  const whole = state && { tag: toHex(state.tag), name: subject.chain ?? null, first_witnessed, last_witnessed };
  return {
    verdict: verdictOf(outcome),
    reason: outcome?.reason ?? null,
    tenant: subject.tenant ?? null,
    chain: subject.chain ?? (state ? null : file.identity?.chain) ?? null,
    profile: profile ?? null,
    ...(state?.profile && parseScheme(state.profile).keyId && { private: true }),
    first_record: records > 0 || file.badRecord ? file.first : null,
    records,
    covered: countUpTo(end),
    covered_as_of: question?.asOf === undefined ? null : countUpTo(Math.min(end, byAsOf)),
    anchored: state?.answers.length ? state.anchored : null,
    divergence: (!unreadable && failure?.divergence) || null,
    gap: gapOf(failure),
    ...(laterFailure &&
      !unreadable && {
        later_failure: { reason: laterFailure.reason, divergence: laterFailure.divergence, gap: gapOf(laterFailure) },
      }),
    ...(witnessing
      ? summariseAnswers(question!, state!)
      : { checkpoint: null, answered: [], silent: [], as_of: null, since: subject.since ?? null }),
    ...{ first_witnessed: null, last_witnessed: null, witnessed: [], ...times },
    // Past its last matching anchor, a failed file may not hold the records that were witnessed, so their delays mean
    // nothing.
    late: (delays?.late ?? []).filter(({ to }) => verdictOf(outcome) !== 'failed' || to <= end),
    expired: whole && records === 0 && absent > 0 && !unexcused ? [{ ...whole, length: absent }] : [],
  };
}

function describe(decision: Decision, facts: Facts): string {
  const { outcome, witnessing, failure, file, notes, unreadable } = decision;
  if (!outcome) return describeVerified(decision, facts);
  if (outcome.cause === 'content') {
    const { file: name, record, line } = notes!.altered!;
    return `The content of entry ${formatCount(record!)}, at line ${line} of ${notes!.folder}/${name}.jsonl, is not what the entry commits to.`;
  }
  if (unreadable && (failure || outcome.reason === 'unchecked-files'))
    return `A file of this chain cannot be read: ${unreadable.message}.`;
  if (failure?.gap?.from === 1) return describeAbsentStart(decision);
  if (failure)
    return describeFailure(failure, file) + (failure.reason === 'truncated' ? describeDating(witnessing!) : '');
  if (!witnessing) return 'Nothing in the file is wrong, but with no policy nobody was asked.';

  const { question, state } = witnessing;
  const hidden = decision.isUnread ? 'an anchor of this chain' : 'an anchor that the file does not reach';
  const unread = decision.isUnread ? " No answer names the file's profile, so it was not read." : '';
  const pollDetail = describePoll(outcome, question, state, hidden);
  if (pollDetail) return pollDetail + unread;
  const doubt = describeDoubtfulStart(outcome, witnessing, decision.absent);
  if (doubt) return doubt[0];
  if (outcome.reason === 'no-history') return "Nobody gave the full list of the chain's anchors.";
  if (outcome.reason === decision.lacking?.reason) return describeLacking(outcome, state.profile!)[0];
  if (outcome.cause === 'outside') {
    const { path } = file.outside.find(({ mayHoldRecords }) => mayHoldRecords)!;
    return `The records match their anchors, but ${quote(path)} lies outside them, and may hold anything.`;
  }
  if (outcome.reason === 'not-anchored') return 'No witnessed anchor covers this file.';
  if (outcome.reason === 'witnessed-late') return describeLate(decision, facts);
  return `${describeUnaltered(decision)}, but no witnessed anchor covers ${describeUncovered(decision)}.`;
}

function describeUnaltered({ file, covered }: Decision): string {
  const first = file.first + file.partial;
  return `${capitalise(rangeWithVerb(first, covered, 'is', 'are'))} unaltered since ${covered === first ? 'it was' : 'they were'} witnessed`;
}

/** Names what `tail` counts. */
function describeUncovered({ file: { first, partial, fragments }, tail }: Decision): string {
  const after = tail - partial - fragments.length;
  const places = firstFew(fragments.map(({ line, file }) => describePlace(line, file)));
  return [
    ...(partial > 0 ? [`${range(first, first + partial - 1)}, since the start of that batch is absent`] : []),
    ...(fragments.length > 0 ? [`the half-written text at ${places}`] : []),
    ...(after > 0 ? [`the ${formatCount(after)} after that`] : []),
  ].join(', or ');
}

/** Describes a file that starts too late, and then what was found in the records that it has. */
function describeAbsentStart(decision: Decision): string {
  const { failure, laterFailure, file, witnessing, covered } = decision;
  const dates = witnessing && decision.absent > 0 ? describeAbsentDates(witnessing, decision.absent) : '';
  const sound = covered > 0 ? ` ${describeUnaltered(decision)}.` : '';
  const rest = laterFailure ? ` After that, too: ${describeFailure(laterFailure, file)}` : sound;
  return describeFailure(failure!, file, dates) + rest;
}

/**
 * Names the mirrors whose dates require the missing anchor. With an as-of time, one mirror's date is enough for that.
 */
export function describeDating({ question: { asOf }, state }: Witnessing): string {
  if (asOf === undefined) return '';
  const longest = Math.max(...state.timelines.map((timeline) => timeline.lengthAt(asOf)));
  const names = state.timelines
    .filter((timeline) => timeline.lengthAt(asOf) === longest)
    .map(({ server }) => server.name);
  return ` By ${formatTime(asOf)}, ${names.join(' and ')} had the anchor of ${countWithNoun(longest, 'record')}.`;
}

function describeLate({ witnessing, delays }: Decision, { late, first_witnessed: first }: Facts): string {
  const { lateRecords, longestDelay } = delays!;
  const which = firstFew(late.map(({ from, to }) => range(from, to)));
  const [was, its] = lateRecords === 1 ? ['was', 'its time'] : ['were', 'their times'];
  const isOlder = !delays!.isBeginningUnknown && late.some(({ claimed }) => claimed < first!);
  const counted = isOlder ? ", and time before the chain's first anchor does not count" : '';
  const limit = `The limit is ${duration(witnessing!.question.lateAfter)}${counted}.`;
  if (!isExactlyDated(witnessing!)) {
    return `Too few dates were given to show that ${which} ${was} witnessed soon after ${its}. ${limit}`;
  }
  if (delays!.isBeginningUnknown) {
    const silent = 'A witness that may have seen the chain begin earlier was not heard';
    return `${silent}, so ${which} may be back-dated. ${limit}`;
  }
  const delay = `${lateRecords === 1 ? '' : 'up to '}${duration(longestDelay)}`;
  return `${capitalise(which)} ${was} witnessed ${delay} late, so ${lateRecords === 1 ? 'it' : 'they'} may be back-dated. ${limit}`;
}

/**
 * Describes a `verified` chain. The first sentence must be enough by itself: it says since when the records are fixed,
 * and up to when the verdict holds.
 */
function describeVerified(decision: Decision, facts: Facts): string {
  const { tail, delays, witnessing, file, absent } = decision;
  const { as_of: asOf, covered_as_of: early, covered, witnessed } = facts;
  const times = witnessed
    .filter(({ from, to }) => from <= decision.covered && to >= file.first)
    .map(({ time }) => time);
  const present =
    covered > 0
      ? `${describeUnaltered(decision)} ${between(Math.min(...times), Math.max(...times))}`
      : 'The file holds no record';
  const first =
    `${present}, and no anchored record is missing${describePeriod(decision)}` +
    `${asOf === null ? '' : ` as of ${formatTime(asOf)}`}${describeAdopted(delays!.adopted)}${describeUndated(delays!.undated)}.`;
  const later =
    early === null || early === covered
      ? ''
      : ` Of these, ${formatCount(early)} were witnessed by ${formatTime(witnessing!.question.asOf!)}, and ${formatCount(covered - early)} later.`;
  const gone = absent > 0 ? ` ${capitalise(rangeWithVerb(1, absent, 'is', 'are'))} older than that, and absent.` : '';
  const isOnlyTail = file.partial + file.fragments.length === 0;
  const allowed = isOnlyTail
    ? `The ${formatCount(tail)} after them are not covered`
    : `No anchor covers ${describeUncovered(decision)}`;
  return first + gone + later + (tail > 0 ? ` ${allowed}, which was allowed.` : '');
}

export function describeUndated(records: number): string {
  return records === 0
    ? ''
    : `; the time of ${countWithNoun(records, 'record')} cannot be read, so back-dating was not checked there`;
}

export function describeAdopted({ records, since }: { records: number; since: number }): string {
  if (records === 0) return '';
  const [is, its] = records === 1 ? ['is', 'its'] : ['are', 'their'];
  return `; at least ${countWithNoun(records, 'record')} ${is} older than ${its} chain's first anchor, and fixed only since ${formatTime(since)}`;
}
