import type { Provenance, Report, Summary } from '../../../proofs/report/report.js';
import {
  describeCoverage,
  describeDivergence,
  describeFinding,
  describeWitnessed,
  formatCount,
  headline,
} from '../../../proofs/report/words.js';
import { formatTime } from '../../../proofs/time.js';
import { EXIT } from '../../terminal/program.js';
import { section } from '../../terminal/table.js';
import { chainLines } from './chain-table.js';

export const VERDICT_EXIT = { verified: EXIT.ok, failed: EXIT.failed, unconfirmed: EXIT.unconfirmed } as const;

/** A long list of witnessed times is cut down to this many at its start and at its end. */
const TIMES_AT_EACH_END = 4;

function describeCheckpoint({ origin, size, root, cosigners }: NonNullable<Report['checkpoint']>): string {
  return `${origin}, size ${size}, root ${root}, cosigned by ${cosigners.join(', ') || 'no witness'}`;
}

export function describeWitnessing({
  first_witnessed: first,
  last_witnessed: last,
}: Pick<Report, 'first_witnessed' | 'last_witnessed'>): string | null {
  return first === null || last === null ? null : `first anchor ${formatTime(first)}, last ${formatTime(last)}`;
}

type Fact = [label: string, value: string | null];

export function verdictLines(report: Summary): string[] {
  return [headline(report), report.detail, ...report.advice];
}

/**
 * The table of facts: the rows `before`, then the time, the checkpoint and who answered or was silent, then the rows
 * `after`. Rows with no value are left out.
 */
export function factLines(
  report: Pick<Report, 'as_of' | 'checkpoint' | 'answered' | 'silent'> & Partial<Pick<Report, 'since'>>,
  before: readonly Fact[],
  after: readonly Fact[] = [],
): string[] {
  const facts: Fact[] = [
    ...before,
    ['Since', typeof report.since === 'number' ? formatTime(report.since) : null],
    ['As of', report.as_of === null ? null : formatTime(report.as_of)],
    ['Checkpoint', report.checkpoint && describeCheckpoint(report.checkpoint)],
    ['Answered', report.answered.join(', ')],
    ['Silent', report.silent.join(', ')],
    ...after,
  ];
  return ['', ...facts.flatMap(([label, value]) => (value ? `${label.padEnd(12)}${value}` : []))];
}

function witnessedLines({ witnessed }: Report): string[] {
  const lines = witnessed.length > 1 ? witnessed.map(describeWitnessed) : [];
  const omitted = lines.length - 2 * TIMES_AT_EACH_END;
  return omitted > 1
    ? lines.toSpliced(TIMES_AT_EACH_END, omitted, `${formatCount(omitted)} more times; "anchorlog history" lists all`)
    : lines;
}

/** The inputs, the trusted keys and the time of the check, for someone who reads the report later. */
export function basisLines({ checked_at: time, inputs, keys }: Provenance): string[] {
  const trusted = keys && [
    ...keys.log.map((vkey) => `log ${vkey}`),
    ...Object.entries(keys.witnesses).map(([name, vkey]) => `witness ${name} ${vkey}`),
    `quorum ${keys.quorum}`,
  ];
  return [
    ...section(
      'Files, with their SHA-256',
      inputs.map(({ file, sha256 }) => `${sha256 ?? 'not read to its end'}  ${file ?? '-'}`),
    ),
    ...section('Keys trusted', trusted ?? []),
    ...['', `Checked at ${formatTime(time)}, by this computer's clock.`],
  ];
}

/** The text that `anchorlog verify` prints. */
export function reportLines(report: Report): string[] {
  const subject: Fact[] = [
    ['Divergence', report.divergence && !report.gap ? describeDivergence(report.divergence, report.reason) : null],
    ['Tenant', report.tenant],
    ['Chain', report.chain],
    ['Profile', report.profile && report.profile + (report.private ? ', private' : '')],
    ['Records', describeCoverage(report)],
    ['Anchored', report.anchored === null ? null : formatCount(report.anchored)],
  ];
  return [
    ...verdictLines(report),
    ...factLines(report, subject, [['Witnessed', describeWitnessing(report)]]),
    ...(report.generations
      ? chainLines({ ...report, chains: report.generations })
      : section('When the records were witnessed', witnessedLines(report))),
    ...section('Worth a look', report.findings.map(describeFinding)),
    ...section('Checked', report.checked),
    ...section('Not checked', report.not_checked),
    ...basisLines(report),
  ];
}
