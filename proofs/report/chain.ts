import { quote } from '../errors.js';
import { parseScheme } from '../private/scheme.js';
import { formatTime } from '../time.js';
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
import { isExactlyDated, lateFinding, witnessedTimes } from './times.js';
import { between, capitalise, countWithNoun, duration, firstFew, formatCount, range, rangeWithVerb } from './words.js';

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

function collectFacts({
  outcome,
  subject,
  witnessing,
  file,
  failure,
  delays,
  profile,
  covered,
  unreadable,
}: Decision): Facts {
  const { byAsOf = 0, ...times } = witnessing ? witnessedTimes(witnessing) : {};
  const { question, state } = witnessing ?? {};
  return {
    verdict: verdictOf(outcome),
    reason: outcome?.reason ?? null,
    tenant: subject.tenant ?? null,
    chain: subject.chain ?? (state ? null : file.identity?.chain) ?? null,
    profile: profile ?? null,
    ...(state?.profile && parseScheme(state.profile).keyId && { private: true }),
    records: file.records,
    covered,
    covered_as_of: question?.asOf === undefined ? null : Math.min(covered, byAsOf),
    anchored: state?.answers.length ? state.anchored : null,
    divergence: (!unreadable && failure?.divergence) || null,
    gap: failure?.gap ? { from: failure.gap.from, to: failure.gap.to } : null,
    ...(witnessing ? summariseAnswers(question!, state!) : { checkpoint: null, answered: [], silent: [], as_of: null }),
    ...{ first_witnessed: null, last_witnessed: null, witnessed: [], ...times },
    // Past its last matching anchor, a failed file may not hold the records that were witnessed, so their delays mean
    // nothing.
    late: (delays?.late ?? []).filter(({ to }) => verdictOf(outcome) !== 'failed' || to <= covered),
  };
}

function describe(decision: Decision, facts: Facts): string {
  const { outcome, witnessing, failure, file, covered, tail, notes, unreadable } = decision;
  if (!outcome) return describeVerified(decision, facts);
  if (outcome.cause === 'content') {
    const { file: name, record, line } = notes!.altered!;
    return `The content of entry ${formatCount(record!)}, at line ${line} of ${notes!.folder}/${name}.jsonl, is not what the entry commits to.`;
  }
  if (unreadable && (failure || outcome.reason === 'unchecked-files'))
    return `A file of this chain cannot be read: ${unreadable.message}.`;
  if (failure)
    return describeFailure(failure, file) + (failure.reason === 'truncated' ? describeDating(witnessing!) : '');
  if (!witnessing) return 'Nothing in the file is wrong, but with no policy nobody was asked.';

  const { question, state } = witnessing;
  const hidden = decision.isUnread ? 'an anchor of this chain' : 'an anchor that the file does not reach';
  const unread = decision.isUnread ? " No answer names the file's profile, so it was not read." : '';
  const pollDetail = describePoll(outcome, question, state, hidden);
  if (pollDetail) return pollDetail + unread;
  if (outcome.reason === 'no-history') return "Nobody gave the full list of the chain's anchors.";
  if (outcome.reason === decision.lacking?.reason) return describeLacking(outcome, state.profile!)[0];
  if (outcome.cause === 'outside') {
    const { path } = file.outside.find(({ mayHoldRecords }) => mayHoldRecords)!;
    return `The records match their anchors, but ${quote(path)} lies outside them, and may hold anything.`;
  }
  if (outcome.reason === 'not-anchored') return 'No witnessed anchor covers this file.';
  if (outcome.reason === 'witnessed-late') return describeLate(decision, facts);
  const unaltered = `${capitalise(rangeWithVerb(1, covered, 'is', 'are'))} unaltered since ${covered === 1 ? 'it was' : 'they were'} witnessed`;
  return `${unaltered}, but no witnessed anchor covers the ${formatCount(tail)} after that.`;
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
function describeVerified({ covered, tail, delays, witnessing }: Decision, facts: Facts): string {
  const { as_of: asOf, covered_as_of: early, witnessed } = facts;
  const times = witnessed.filter(({ from }) => from <= covered).map(({ time }) => time);
  const since = `${covered === 1 ? 'it was' : 'they were'} witnessed ${between(Math.min(...times), Math.max(...times))}`;
  const first =
    `${capitalise(rangeWithVerb(1, covered, 'is', 'are'))} unaltered since ${since}, and no anchored record is missing` +
    `${asOf === null ? '' : ` as of ${formatTime(asOf)}`}${describeAdopted(delays!.adopted)}${describeUndated(delays!.undated)}.`;
  const later =
    early === null || early === covered
      ? ''
      : ` Of these, ${formatCount(early)} were witnessed by ${formatTime(witnessing!.question.asOf!)}, and ${formatCount(covered - early)} later.`;
  return first + later + (tail > 0 ? ` The ${formatCount(tail)} after them are not covered, which was allowed.` : '');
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
