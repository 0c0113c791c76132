import { formatTime } from '../../proofs/time.js';
import type { Report } from '../../proofs/verdict/report.js';
import { describeDivergence, describeFinding, headline, nextSteps } from '../client/report-words.js';
import { EXIT } from '../service/command.js';

export const VERDICT_EXIT = { verified: EXIT.ok, failed: EXIT.failed, unconfirmed: EXIT.unconfirmed } as const;

function describeCheckpoint({ origin, size, root, cosigners }: NonNullable<Report['checkpoint']>): string {
  return `${origin}, size ${size}, root ${root}, cosigned by ${cosigners.join(', ') || 'no witness'}`;
}

function describeWitnessing({ first_witnessed: first, last_witnessed: last }: Report): string | null {
  return first === null || last === null ? null : `first anchor ${formatTime(first)}, last ${formatTime(last)}`;
}

export function section(title: string, items: readonly string[]): string[] {
  return items.length === 0 ? [] : ['', title, ...items.map((item) => `  - ${item}`)];
}

type Fact = [label: string, value: string | null];

export function verdictLines(report: Pick<Report, 'verdict' | 'reason' | 'detail'>): string[] {
  return [headline(report), report.detail, ...nextSteps(report)];
}

/** Who was heard, and as of when, between the facts that a report has of its own. */
export function factLines(
  report: Pick<Report, 'as_of' | 'checkpoint' | 'answered' | 'silent'>,
  before: readonly Fact[],
  after: readonly Fact[] = [],
): string[] {
  const facts: Fact[] = [
    ...before,
    ['As of', report.as_of === null ? null : formatTime(report.as_of)],
    ['Checkpoint', report.checkpoint && describeCheckpoint(report.checkpoint)],
    ['Answered', report.answered.join(', ')],
    ['Silent', report.silent.join(', ')],
    ...after,
  ];
  return ['', ...facts.flatMap(([label, value]) => (value ? `${label.padEnd(12)}${value}` : []))];
}

export function reportLines(report: Report): string[] {
  const subject: Fact[] = [
    ['Divergence', report.divergence && describeDivergence(report.divergence)],
    ['Tenant', report.tenant],
    ['Chain', report.chain],
    ['Profile', report.profile],
    ['Records', `${report.records} read, ${report.covered} covered by anchors`],
  ];
  return [
    ...verdictLines(report),
    ...factLines(report, subject, [['Witnessed', describeWitnessing(report)]]),
    ...section('Worth a look', report.findings.map(describeFinding)),
    ...section('Checked', report.checked),
    ...section('Not checked', report.not_checked),
  ];
}
