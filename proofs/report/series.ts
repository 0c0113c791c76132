import type { ChainReport, FolderReport } from './report.js';

/**
 * Turns the report on a series' generations into one on the series as a chain.
 * @param tags those of the generations, the oldest first.
 */
export function seriesReport(series: string, tags: readonly string[], folder: FolderReport): ChainReport {
  const { chains, missing, missing_complete: isKnown, ...summary } = folder;
  const absent = [...folder.expired, ...(folder.missing_chains ?? [])];
  const lengths = new Map([
    ...absent.map(({ tag, length }) => [tag, length] as const),
    ...chains.map(({ tag, anchored }) => [tag, anchored ?? 0] as const),
  ]);
  let anchored = 0;
  const offsets = new Map(tags.map((tag) => [tag, (anchored += lengths.get(tag) ?? 0) - (lengths.get(tag) ?? 0)]));
  const offsetOf = ({ tag }: { tag: string }): number => offsets.get(tag) ?? 0;
  const generations = chains.toSorted((a, b) => offsetOf(a) - offsetOf(b));
  const moved = <Range extends { from: number; to: number }>(one: { tag: string }, ranges: Range[]): Range[] =>
    ranges.map((range) => ({ ...range, from: range.from + offsetOf(one), to: range.to + offsetOf(one) }));
  const sum = (field: 'records' | 'covered' | 'covered_as_of'): number =>
    generations.reduce((total, one) => total + (one[field] ?? 0), 0);
  const times = [...absent, ...generations].flatMap((one) =>
    [one.first_witnessed ?? [], one.last_witnessed ?? []].flat(),
  );
  const [first] = generations;
  const worst = generations.find(({ reason }) => reason !== null && reason === folder.reason);
  return {
    ...summary,
    chain: series,
    profile: first?.profile ?? null,
    ...(generations.some((one) => one.private) && { private: true }),
    first_record: first?.first_record ? offsetOf(first) + first.first_record : null,
    records: sum('records'),
    covered: sum('covered'),
    covered_as_of: (first?.covered_as_of ?? null) === null ? null : sum('covered_as_of'),
    anchored: isKnown || missing.length > 0 ? anchored : null,
    divergence: worst?.divergence ?? null,
    gap: worst?.gap ?? null,
    first_witnessed: times.length > 0 ? times.reduce((a, b) => Math.min(a, b)) : null,
    last_witnessed: times.length > 0 ? times.reduce((a, b) => Math.max(a, b)) : null,
    // One range for each generation keeps the list short.
    witnessed: generations.flatMap(({ witnessed, tag }) =>
      moved({ tag }, witnessed.length > 0 ? [{ ...witnessed.at(-1)!, from: witnessed[0]!.from }] : []),
    ),
    late: generations.flatMap((one) => moved(one, one.late)),
    findings: generations.flatMap(({ findings }) => findings),
    generations,
  };
}
