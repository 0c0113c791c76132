import type { Finding } from '../profiles/profile.js';
import { formatTime } from '../time.js';
import type { ChainReport, Divergence, FolderReport, MissingChain, Summary, Witnessed } from './report.js';

// Phrases that several sentences share.

const MAX_LISTED = 3;
const grouped = new Intl.NumberFormat('en-US');

export function formatCount(count: number): string {
  // `Intl` is slow, and an audit words several counts for each chain.
  return Number.isInteger(count) && count >= 0 && count < 1000 ? String(count) : grouped.format(count);
}

/** A count with its noun, as in "1 record" and "1,200 records". */
export function countWithNoun(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export function range(from: number, to: number): string {
  return from === to ? `record ${formatCount(from)}` : `records ${formatCount(from)} to ${formatCount(to)}`;
}

/** A range with the form of a verb that fits it, as in "record 3 is" and "records 3 to 5 are". */
export function rangeWithVerb(from: number, to: number, one: string, many: string): string {
  return `${range(from, to)} ${from === to ? one : many}`;
}

export function capitalise(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Lists the first few items, and says how many more there are. */
export function firstFew(items: readonly string[], separator = ', '): string {
  const more = items.length > MAX_LISTED ? [`and ${formatCount(items.length - MAX_LISTED)} more`] : [];
  return [...items.slice(0, MAX_LISTED), ...more].join(separator);
}

/** Formats a duration, rounded down, in the largest unit of which it has at least two. */
export function duration(seconds: number): string {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ['second', 1];
  return countWithNoun(Math.floor(seconds / length), unit);
}

export function between(first: number, last: number): string {
  return first === last ? `at ${formatTime(first)}` : `between ${formatTime(first)} and ${formatTime(last)}`;
}

export function headline({ verdict, reason }: Pick<Summary, 'verdict' | 'reason'>): string {
  return reason ? `${verdict}: ${reason}` : verdict;
}

export function describePlace(line: number, file: string | undefined): string {
  return file === undefined ? `line ${line}` : `line ${line} of ${file}`;
}

export function describeDivergence(divergence: Divergence, reason: string | null): string {
  const { record, line, file, after, first = 1 } = divergence;
  const before =
    after > 0
      ? `${rangeWithVerb(first, after, 'matches', 'match')} an anchor`
      : 'no anchor confirms a record before it';
  // Only an anchor shows a change or a gap in records whose links fit, so its place between two anchors is unknown.
  if ((reason === 'truncated' || reason === 'replaced') && record > Math.max(first, after + 1))
    return `somewhere in ${range(Math.max(first, after + 1), record)}; ${before}`;
  const place = line === null ? 'past the end of the file' : `at ${describePlace(line, file)}`;
  return `record ${formatCount(record)}, ${place}; ${before}`;
}

export function describeFinding({ message, line, file }: Finding): string {
  return line === undefined ? message : `${message} (${describePlace(line, file)})`;
}

export function describeWitnessed({ from, to, time }: Witnessed): string {
  return `${capitalise(range(from, to))} by ${formatTime(time)}`;
}

export function describeCoverage({ records, covered, covered_as_of: early, first_record: first }: ChainReport): string {
  const split =
    early === null ? '' : ` (${formatCount(early)} by the as-of time, ${formatCount(covered - early)} later)`;
  const from = (first ?? 1) > 1 ? ` from record ${formatCount(first!)} on` : '';
  return `${formatCount(records)} read${from}, ${formatCount(covered)} covered by anchors${split}`;
}

/** How many records are absent before the first that is here. */
export function absentAtStart({ first_record: first, expired }: ChainReport): number {
  return first === null ? (expired[0]?.length ?? 0) : first - 1;
}

/** How many records a `verified` chain lacks at its end, which can only be those anchored after the as-of time. */
export function anchoredLater(report: ChainReport): number {
  if (report.verdict !== 'verified') return 0;
  return Math.max(0, (report.anchored ?? 0) - absentAtStart(report) - report.records);
}

export function describeLength({ length, first_witnessed: first, last_witnessed: last }: MissingChain): string {
  const when = first === null || last === null ? 'with no witnessed date' : `witnessed ${between(first, last)}`;
  return `${countWithNoun(length, 'record')}, ${when}`;
}

export function describeMissing(chain: MissingChain): string {
  const name = chain.name === null ? `the chain with the tag ${chain.tag}` : JSON.stringify(chain.name);
  return `${name} (${describeLength(chain)})`;
}

export function describeCounts(report: FolderReport): string {
  const { chains, missing, expired, unconfirmed_chains: unmatched, missing_complete: isKnown } = report;
  const verified = chains.filter(({ verdict }) => verdict === 'verified').length;
  const lacking =
    missing.length > 0 ? `at least ${formatCount(missing.length)} missing` : 'unknown how many are missing';
  return [
    `${formatCount(verified)} of ${formatCount(chains.length)} verified`,
    ...(unmatched.length > 0 ? [`${formatCount(unmatched.length)} more matched to no file`] : []),
    isKnown ? `${formatCount(missing.length)} missing` : lacking,
    ...(expired.length > 0 ? [`${formatCount(expired.length)} expired`] : []),
  ].join(', ');
}

/** A chain of an audit, by its name or else by its tag. */
export function labelOf({ chain, tag }: { chain: string | null; tag: string }): string {
  return chain ?? `tag ${tag.slice(32)}`;
}
