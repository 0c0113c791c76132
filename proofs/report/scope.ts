import { quote } from '../errors.js';
import { AAT } from '../profiles/aat.js';
import { nheRules } from '../profiles/nhe.js';
import { isSpecified } from '../profiles/registry.js';
import { formatTime } from '../time.js';
import { quoteVkey } from '../tlog/keys.js';
import type { ChainDecision } from '../verdict/decide.js';
import type { FolderChain } from '../verdict/folder/recorders.js';
import { isComplete } from '../verdict/poll.js';
import type { CallMode } from './advice.js';
import { describeError, scopeOfAnswers, type Scope } from './answers.js';
import type { Findings } from './findings.js';
import { capitalise, countWithNoun, describePlace, duration, formatCount, range } from './words.js';

// A report's two lists: what was checked, and what was not.

const MAX_FRAGMENTS_LISTED = 25;

export const NEVER_CHECKED = [
  'Events omitted before logging: what was never recorded leaves no trace in a chain.',
  'Whether the records were true when they were anchored.',
];
export const AUTHOR_NOT_CHECKED = 'Who wrote the records.';

export function joinScopes(...scopes: readonly Partial<Scope>[]): Scope {
  return {
    checked: scopes.flatMap(({ checked }) => checked ?? []),
    not_checked: scopes.flatMap(({ not_checked }) => not_checked ?? []),
  };
}

export function scopeOfChain(
  decision: ChainDecision & Pick<FolderChain, 'notes'>,
  findings: Findings,
  call: CallMode,
): Scope {
  const others = call.isFolder ? [] : ['Whether the tenant has other chains.'];
  return joinScopes(
    scopeOfFile(decision, findings),
    scopeOfProfile(decision, findings),
    scopeOfAnchors(decision, findings, call),
    {
      not_checked: [...NEVER_CHECKED, AUTHOR_NOT_CHECKED, ...others],
    },
  );
}

function scopeOfFile({ file, profile }: ChainDecision, { timed }: Findings): Scope {
  const { checked, not_checked } = joinScopes();
  const { identity, unfinishedLine } = file;
  const [records, all] = [file.records - file.first + 1, range(file.first, file.records)];
  if (records > 0 && isSpecified(identity?.profile)) checked.push(`The form, order, links and hashes of ${all}.`);
  else if (records > 0 && profile === 'json')
    not_checked.push('Any links or hashes that the records have of their own: no description was given.');
  else if (records > 0 && identity)
    checked.push(`What ${all} claim of their order and hashes, by the format ${profile}.`);
  for (const { path } of file.outside) not_checked.push(`${quote(path)}, which lies outside the records.`);
  if (file.badRecord)
    not_checked.push(`Anything after record ${formatCount(file.records + 1)}, where reading stopped.`);
  if (unfinishedLine !== undefined) not_checked.push(`The unfinished record at line ${unfinishedLine}.`);
  for (const { line, file: name } of file.fragments.slice(0, MAX_FRAGMENTS_LISTED))
    not_checked.push(`The half-written text at ${describePlace(line, name)}.`);
  if (timed < records && (timed > 0 || isSpecified(identity?.profile))) {
    not_checked.push(`The times of ${formatCount(records - timed)} of the records, which are not in RFC 3339.`);
  } else if (records > 0 && timed === 0) {
    not_checked.push('How soon the records were witnessed: their profile reads no times.');
  }
  return { checked, not_checked };
}

function scopeOfProfile(decision: ChainDecision & Pick<FolderChain, 'notes'>, { openedBy }: Findings): Scope {
  const { checked, not_checked } = joinScopes();
  const { subject, file, profile, notes } = decision;
  const { vocabulary } = subject;
  if (file.identity?.profile === AAT) {
    if (vocabulary) checked.push(`Their event types, against vocabulary ${quote(vocabulary.version)}.`);
    else not_checked.push('Whether the event types are known ones: no vocabulary was given.');
  }
  if (vocabulary && profile !== AAT) not_checked.push(`The vocabulary: only ${AAT} records have event types.`);
  if (openedBy && subject.openedBy) checked.push(`That the key given for ${openedBy.name} signed the opening.`);
  else if (openedBy) not_checked.push(`Whose key signed the chain's opening: ${quoteVkey(openedBy)}.`);

  if (notes?.checked) checked.push(`The content of ${formatCount(notes.checked)} of the entries, in ${notes.folder}.`);
  if (notes?.isHosted) not_checked.push('What the agent did: its recorder says that the log hosts the actions.');
  if (notes?.sealed) not_checked.push(`The encrypted content of ${formatCount(notes.sealed)} of the entries.`);
  if (file.identity?.profile === nheRules.name && (notes?.checked ?? 0) <= file.records - file.first) {
    const each = notes?.checked ? 'any other' : 'each';
    not_checked.push(`The content behind ${each} "content_hash", which is not part of the chain.`);
  }
  return { checked, not_checked };
}

function scopeOfAnchors(
  { witnessing, file, covered, delays }: ChainDecision,
  { timed }: Findings,
  call: CallMode,
): Scope {
  if (!witnessing) {
    return joinScopes({ not_checked: ['Whether the file was cut short or rebuilt: the file alone cannot show that.'] });
  }
  const { question, state } = witnessing;
  const { checked, not_checked } = scopeOfAnswers(question, state, "the chain's latest anchor", call.bundleNonce);
  if (file.matchedCount > 0) {
    const anchors = file.matchedCount === 1 ? 'The one anchor' : `The ${countWithNoun(file.matchedCount, 'anchor')}`;
    checked.push(`${anchors} up to record ${formatCount(file.matched)}, against the file.`);
  }
  if (isComplete(question, state) && state.anchors.isWhole && !state.split && question.policy.quorum !== 'none') {
    checked.push('That no witnessed anchor was left out, unless a witness that answered is lying.');
  }
  const dating = state.timelines
    .filter(({ isExact, status }) => isExact || status?.scanned)
    .map(({ server }) => server.name);
  if (covered > 0 && timed > 0 && dating.length > 0) {
    checked.push(
      `Whether records were witnessed within ${duration(question.lateAfter)}, by the dates of ${dating.join(', ')}.`,
    );
  }

  const uncovered = [
    [Math.max(file.first, covered + 1), file.records],
    [file.first, covered > 0 ? file.first + file.partial - 1 : 0],
  ] as const;
  for (const [from, to] of uncovered)
    if (from <= to) not_checked.unshift(`${capitalise(range(from, to))}: no witnessed anchor confirms them.`);
  if (file.interruption)
    not_checked.push(
      `The anchors after record ${formatCount(file.matched)}: ${describeError(file.interruption.error)}.`,
    );
  const { records: adopted, since } = delays!.adopted;
  if (adopted > 0) {
    not_checked.push(
      `Changes before ${formatTime(since)} to the ${countWithNoun(adopted, 'record')} older than the chain's first anchor.`,
    );
  }
  for (const { server, error } of state.anchors.isWhole ? [] : state.anchors.refusals) {
    not_checked.push(`The earlier anchors from ${server.name}: ${describeError(error)}.`);
  }
  for (const { refusal } of state.timelines) {
    if (refusal) not_checked.push(`When ${refusal.server.name} took each anchor: ${describeError(refusal.error)}.`);
  }
  return { checked, not_checked };
}
