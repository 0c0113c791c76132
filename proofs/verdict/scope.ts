import type { Comparison } from './comparison.js';
import type { Report } from './report.js';
import type { Testimony } from './testimony.js';

// The report's two lists, in words for an auditor.

const NEVER_CHECKED = [
  'Events omitted before logging: what was never recorded leaves no trace in a chain.',
  'Whether the records were true when they were anchored.',
  'Who wrote the records.',
  'Whether the tenant has other chains.',
];

export function describeScope(
  file: Comparison,
  testimony: Testimony | undefined,
  covered: number,
): Pick<Report, 'checked' | 'not_checked'> {
  const checked: string[] = [];
  const notChecked: string[] = [];
  if (file.records > 0) checked.push(`The form, order, links and hashes of records 1 to ${file.records}.`);
  if (file.stoppedEarly) notChecked.push(`Anything after record ${file.records + 1}, where reading stopped.`);
  if (file.unfinishedLine !== undefined) notChecked.push(`The unfinished record at line ${file.unfinishedLine}.`);

  if (!testimony) {
    notChecked.push('Whether the file was cut short or rebuilt: the file alone cannot show that.');
    return { checked, not_checked: [...notChecked, ...NEVER_CHECKED] };
  }

  const { answers, evidence, complete } = testimony;
  if (answers.answered.length > 0) {
    const names = answers.answered.map(({ name }) => name).join(', ');
    checked.push(`Signed statements of the chain's latest anchor, made for this check, from ${names}.`);
  }
  if (file.matchedCount > 0) {
    const anchors = file.matchedCount === 1 ? 'The one anchor' : `The ${file.matchedCount} anchors`;
    checked.push(`${anchors} up to record ${file.matched}, against the file.`);
  }
  if (complete && evidence.whole && !evidence.split && testimony.policy.quorum !== 'none') {
    checked.push('That no witnessed anchor was left out, unless a witness that answered is lying.');
  }

  if (covered < file.records) {
    notChecked.push(`Records ${covered + 1} to ${file.records}: no witnessed anchor confirms them.`);
  }
  if (testimony.asOf !== undefined)
    notChecked.push('Records anchored after the as-of time that the file does not have.');
  if (testimony.policy.quorum === 'none')
    notChecked.push('Whether the log hid an anchor: the policy needs no witness.');
  for (const { party, cause } of answers.silent) notChecked.push(`What ${party.name} knows: ${cause}.`);
  if (!evidence.whole) notChecked.push(...evidence.refusals.map((refusal) => `The earlier anchors from ${refusal}.`));
  return { checked, not_checked: [...notChecked, ...NEVER_CHECKED] };
}
