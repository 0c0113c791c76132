import type { AuditReport, ChainReport } from '../../proofs/verdict/audit.js';
import { factLines, section, verdictLines } from './report-text.js';
import { describeDivergence, describeFinding, headline } from '../client/report-words.js';
import { tableLines } from './table.js';

const COLUMNS = ['CHAIN', 'VERDICT', 'PROFILE', 'RECORDS', 'COVERED', 'FINDINGS', 'FILES'];

function chainRow(report: ChainReport): string[] {
  const { chain, profile, records, covered, findings, files } = report;
  return [
    chain!,
    headline(report),
    profile ?? '-',
    ...[records, covered, findings.length].map(String),
    files.join(', '),
  ];
}

function describeTrouble({ chain, detail, divergence }: ChainReport): string {
  return `${chain}: ${detail}${divergence ? ` Divergence: ${describeDivergence(divergence)}.` : ''}`;
}

/** One finding of each kind for a chain; `verify` and the JSON have the rest. */
function firstFindings({ chain, findings }: ChainReport): string[] {
  const firsts = findings.filter(({ code }, at) => findings.findIndex((other) => other.code === code) === at);
  return firsts.map((finding) => `${chain}: ${describeFinding(finding)}`);
}

export function auditLines(report: AuditReport): string[] {
  const { chains, missing, skipped } = report;
  const rows = [...chains.map(chainRow), ...missing.map((tag) => [`tag ${tag.slice(32)}`, 'failed: missing-chain'])];
  const troubled = chains.filter(({ verdict }) => verdict !== 'verified');
  const counts = `${chains.length - troubled.length} of ${chains.length} verified, ${missing.length} missing`;
  return [
    ...verdictLines(report),
    ...(rows.length > 0 ? ['', ...tableLines([COLUMNS, ...rows])] : []),
    ...factLines(report, [
      ['Tenant', report.tenant],
      ['Chains', counts],
    ]),
    ...section('Not verified', troubled.map(describeTrouble)),
    ...section('Worth a look', chains.flatMap(firstFindings)),
    ...section(
      'Skipped',
      skipped.map(({ file, reason }) => `${file}: ${reason}`),
    ),
    ...section('Checked', report.checked),
    ...section('Not checked', report.not_checked),
  ];
}
