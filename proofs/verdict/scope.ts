import { formatTime } from '../time.js';
import type { Comparison } from './comparison.js';
import type { Answers, Panel } from './panel.js';
import type { Report } from './report.js';
import type { Assurance } from './standing.js';
import type { Testimony } from './testimony.js';

// The report's two lists, in words for an auditor.

export type Scope = Pick<Report, 'checked' | 'not_checked'>;

export const NEVER_CHECKED = [
  'Events omitted before logging: what was never recorded leaves no trace in a chain.',
  'Whether the records were true when they were anchored.',
];
export const AUTHOR_NOT_CHECKED = 'Who wrote the records.';
export const OTHERS_NOT_CHECKED = 'Whether the tenant has other chains.';

export function joinScopes(...scopes: readonly Partial<Scope>[]): Scope {
  return {
    checked: scopes.flatMap(({ checked }) => checked ?? []),
    not_checked: scopes.flatMap(({ not_checked }) => not_checked ?? []),
  };
}

export function describeFile(file: Comparison): Scope {
  const { checked, not_checked } = joinScopes();
  if (file.records > 0 && file.identity)
    checked.push(`The form, order, links and hashes of records 1 to ${file.records}.`);
  if (file.stoppedEarly) not_checked.push(`Anything after record ${file.records + 1}, where reading stopped.`);
  if (file.unfinishedLine !== undefined) not_checked.push(`The unfinished record at line ${file.unfinishedLine}.`);
  if (file.identity && file.timeline.timed < file.records) {
    not_checked.push(`The times of ${file.records - file.timeline.timed} of the records, which are not in RFC 3339.`);
  } else if (file.records > 0 && file.timeline.timed === 0) {
    not_checked.push('How soon the records were witnessed: their profile reads no times.');
  }
  return joinScopes({ checked, not_checked }, file.scope);
}

/** @param subject what the parties were asked for. */
export function describeAnswers(heard: Assurance & { panel: Panel; answers: Answers }, subject: string): Scope {
  const { panel, answers, heardAt } = heard;
  const { checked, not_checked } = joinScopes();
  const namesOf = (isSigned: boolean): string =>
    answers.answered
      .filter((party) => answers.all.some((answer) => answer.party === party && Boolean(answer.signed) === isSigned))
      .map(({ name }) => name)
      .join(', ');
  const occasion = panel.recorded ? `from a bundle with the nonce ${panel.nonce}` : 'made for this check';
  if (namesOf(true)) checked.push(`Signed statements of ${subject}, ${occasion}, from ${namesOf(true)}.`);
  if (namesOf(false)) checked.push(`Every leaf under the latest checkpoint of ${namesOf(false)}.`);

  if (heardAt !== Infinity)
    not_checked.push(`What was anchored after ${formatTime(heardAt)}, when the answers were made.`);
  if (panel.asOf !== undefined) not_checked.push('What was anchored after the as-of time and is not here.');
  if (panel.policy.quorum === 'none') not_checked.push('Whether the log hid an anchor: the policy needs no witness.');
  for (const { party, cause } of answers.silent) not_checked.push(`What ${party.name} knows: ${cause}.`);
  return { checked, not_checked };
}

export function describeAnchors(file: Comparison, testimony: Testimony | undefined, covered: number): Scope {
  if (!testimony)
    return joinScopes({ not_checked: ['Whether the file was cut short or rebuilt: the file alone cannot show that.'] });
  const { panel, evidence, complete } = testimony;
  const { checked, not_checked } = describeAnswers(testimony, "the chain's latest anchor");
  if (file.matchedCount > 0) {
    const anchors = file.matchedCount === 1 ? 'The one anchor' : `The ${file.matchedCount} anchors`;
    checked.push(`${anchors} up to record ${file.matched}, against the file.`);
  }
  if (complete && evidence.whole && !evidence.split && panel.policy.quorum !== 'none') {
    checked.push('That no witnessed anchor was left out, unless a witness that answered is lying.');
  }
  if (covered < file.records) {
    not_checked.unshift(`Records ${covered + 1} to ${file.records}: no witnessed anchor confirms them.`);
  }
  if (!evidence.whole) not_checked.push(...evidence.refusals.map((refusal) => `The earlier anchors from ${refusal}.`));
  if (file.matchedCount > 2 && file.timeline.timed > 0) {
    not_checked.push('How soon the anchors between the first and the latest were witnessed.');
  }
  return { checked, not_checked };
}
