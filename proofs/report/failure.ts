import { isSpecified } from '../profiles/registry.js';
import type { Comparison, Divergence, Failure } from '../verdict/comparison.js';
import { capitalise, countWithNoun, formatCount, range, rangeWithVerb } from './words.js';

export interface DescribedFailure extends Pick<Failure, 'reason' | 'divergence'> {
  detail: string;
}

/**
 * Describes what is wrong with a file that must have `required` records, if anything. A writer uses this to check its
 * own file against its anchors.
 */
export function findFailure(file: Comparison, required = 0): DescribedFailure | undefined {
  const failure = file.failure(required);
  return failure && { reason: failure.reason, detail: describeFailure(failure, file), divergence: failure.divergence };
}

export function describeFailure(
  { divergence, badRecord, differing, gap }: Failure,
  file: Comparison,
  gapDates = '',
): string {
  const earlier = differing ? ` Before that, too: ${describeDiffering(differing)}` : '';
  if (gap) {
    const later = divergence.file ?? 'the file';
    const where = gap.before === undefined ? ` from the start of ${later}` : `, between ${gap.before} and ${later}`;
    const next = `The next one claims to be record ${formatCount(gap.to + 1)}.`;
    return `${capitalise(rangeWithVerb(gap.from, gap.to, 'is', 'are'))} missing${where}.${gapDates} ${next}${earlier}`;
  }
  if (badRecord) return `Record ${formatCount(divergence.record)} is bad: ${badRecord.message}.${earlier}`;
  if (!differing) return describeShortfall(file, divergence.anchored!);
  return (
    describeDiffering(differing) +
    (isSpecified(file.identity?.profile) ? ' The hashes in the file fit each other, so it was rebuilt.' : '')
  );
}

function describeDiffering({ record, after, first = 1 }: Divergence): string {
  return `${capitalise(rangeWithVerb(Math.max(first, after + 1), record, 'is not', 'are not all'))} what was anchored.`;
}

/**
 * Describes a truncated file. Records after the last matching anchor may have been rebuilt, so the missing ones need
 * not be those at the end.
 */
function describeShortfall({ first, records, matched }: Comparison, anchored: number): string {
  const has = first > 1 ? `ends at record ${formatCount(records)}` : `has ${countWithNoun(records, 'whole record')}`;
  const counts = `The file ${has}, and ${formatCount(anchored)} ${anchored === 1 ? 'was' : 'were'} anchored.`;
  const match = `${capitalise(rangeWithVerb(first, matched, 'matches', 'match'))} the anchors`;
  if (records === matched) {
    const lacking = `${rangeWithVerb(records + 1, anchored, 'is', 'are')} missing`;
    return `${counts} ${matched > 0 ? `${match}, and ${lacking}` : capitalise(lacking)}.`;
  }
  const gone = `${countWithNoun(anchored - records, 'record')} ${anchored - records === 1 ? 'is' : 'are'} gone`;
  const unknown = `The anchors cannot show from where, or whether ${range(Math.max(first, matched + 1), records)} of the file changed.`;
  return `${counts} ${matched > 0 ? `${match}, and ${gone} after that` : capitalise(gone)}. ${unknown}`;
}
