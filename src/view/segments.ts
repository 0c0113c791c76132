import type { ChainReport, Divergence } from '../../proofs/report/report.js';
import { absentAtStart, countWithNoun, formatCount } from '../../proofs/report/words.js';
import type { ChainDetails } from './chain-details.js';

const LATE_RANGES_DRAWN = 4;
const UNCOVERED = 'in the file, but confirmed by no witnessed anchor';

/** A run of records that are drawn alike, from `from` to `to`, both included. */
export interface Segment {
  kind: 'covered' | 'late' | 'uncovered' | 'wrong' | 'missing' | 'incomplete' | 'unseen';
  from: number;
  to: number;
  meaning: string;
  /** A short label to put over the bar, if the segment is a fault. */
  flag?: string;
}

/** A segment given by its end alone. It starts where the one before it ends, and is dropped if that leaves it empty. */
type Step = [to: number, kind: Segment['kind'], meaning: string, flag?: string];

/** Splits a chain into segments, from its first record to the last that is in the file or is anchored. */
export function splitIntoSegments(report: ChainReport, details?: ChainDetails): Segment[] {
  const segments: Segment[] = [];
  const absent = absentAtStart(report);
  const positions = { ...report, records: absent + report.records, covered: absent + report.covered };
  const isMissing = absent > 0 && report.gap?.from === 1;
  const start: Step = isMissing
    ? [absent, 'missing', 'missing from the start', `${countWithNoun(absent, 'record')} missing`]
    : [absent, 'unseen', report.reason ? 'absent from the start' : 'witnessed before the period, and absent'];
  const later = laterSteps(isMissing ? { ...positions, divergence: null, ...report.later_failure } : positions);
  for (const [to, kind, meaning, flag] of [start, ...coveredSteps(positions, details), ...later]) {
    const from = (segments.at(-1)?.to ?? 0) + 1;
    if (from <= to) segments.push({ kind, from, to, meaning, flag });
  }
  return withUnplacedFault(segments, report, absent);
}

/** Some reasons have no place in the chain, such as an edit to a recorder's notes. The chain must not look sound then. */
function withUnplacedFault(segments: Segment[], { verdict, reason }: ChainReport, absent: number): Segment[] {
  const has = (...kinds: Segment['kind'][]): boolean => segments.some(({ kind }) => kinds.includes(kind));
  const isDamaged = verdict === 'failed' && reason !== 'split-view' && reason !== 'bad-signature';
  if (!reason || has('wrong', 'missing', 'incomplete') || (!isDamaged && has('late', 'uncovered'))) return segments;
  const to = segments.at(-1)?.to ?? 0;
  const meaning = isDamaged ? 'something of these is changed or damaged' : 'anchored, but not confirmed';
  const whole: Segment = { kind: isDamaged ? 'wrong' : 'uncovered', from: absent + 1, to, meaning };
  return to > absent ? [...segments.filter((one) => one.to <= absent), whole] : segments;
}

function coveredSteps({ reason, covered, late }: ChainReport, details?: ChainDetails): Step[] {
  const onTime = (to: number): Step =>
    details?.isLogsWord
      ? [to, reason ? 'uncovered' : 'covered', 'anchored, on the log’s word alone']
      : [to, 'covered', 'covered by a witnessed anchor'];
  const [how, flag] = details?.isExactlyDated
    ? ['witnessed late', 'Witnessed late']
    : ['not shown to be witnessed in time', 'May be late'];
  // A report lists only the first late ranges. So if there are many, the records after the last one listed may be late
  // too, and all are drawn as one segment.
  if (late.length > LATE_RANGES_DRAWN) {
    return [onTime(late[0]!.from - 1), [covered, 'late', `covered, but some of them ${how}`, flag]];
  }
  return [
    ...late.flatMap(({ from, to }): Step[] => [onTime(from - 1), [to, 'late', `covered, but ${how}`, flag]]),
    onTime(covered),
  ];
}

/** The segments after the last record that a witnessed anchor covers. */
function laterSteps(report: ChainReport): Step[] {
  const { reason, records, covered, divergence } = report;
  const anchored = report.anchored ?? 0;
  if (!divergence) {
    return [
      [records, 'uncovered', covered === anchored && covered > 0 ? 'the unanchored tail' : UNCOVERED],
      [anchored, 'unseen', reason ? 'anchored, but not checked here' : 'anchored later, and not in the file'],
    ];
  }
  const { record } = divergence;
  if (reason === 'truncated') {
    return [
      [divergence.after, 'uncovered', UNCOVERED],
      shortfallStep(records, divergence),
      [anchored, 'unseen', 'anchored after the as-of time'],
    ];
  }
  const diverges = `Diverges at record ${formatCount(record)}`;
  if (reason === 'replaced') {
    const after = Math.max(divergence.after, (divergence.first ?? 1) - 1);
    return [
      [after, 'uncovered', UNCOVERED],
      record === after + 1
        ? [record, 'wrong', 'not what was anchored', diverges]
        : [
            record,
            'wrong',
            'the first change is among these',
            `Between ${formatCount(after + 1)} and ${formatCount(record)}`,
          ],
      [records, 'uncovered', 'after the change, so not confirmed'],
      [anchored, 'unseen', 'anchored, but not in the file'],
    ];
  }
  const gapEnd = report.gap?.to;
  return [
    [record - 1, 'uncovered', UNCOVERED],
    gapEnd === undefined
      ? [record, 'wrong', 'the first bad record', diverges]
      : [
          gapEnd,
          'missing',
          `missing before ${divergence.file ?? 'the file'}`,
          `${countWithNoun(gapEnd - record + 1, 'record')} missing`,
        ],
    [anchored, 'unseen', 'anchored, but not read'],
  ];
}

/**
 * The segment for a truncated chain. Records after the last matching anchor may have been rewritten, so unless the file
 * ends at that anchor, the missing records need not be those at its end.
 */
function shortfallStep(records: number, { after, anchored }: Divergence): Step {
  if (records === after) {
    const flag = records === 0 ? 'Nothing is left' : `Cut after record ${formatCount(records)}`;
    return [anchored!, 'missing', 'anchored, but missing from the file', flag];
  }
  const gone = anchored! - records;
  const meaning = `${formatCount(gone)} of these ${gone === 1 ? 'is' : 'are'} gone, and the anchors cannot show which`;
  return [
    anchored!,
    'incomplete',
    meaning,
    `${countWithNoun(gone, 'record')} gone${after > 0 ? ` after record ${formatCount(after)}` : ''}`,
  ];
}
