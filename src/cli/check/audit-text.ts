import type { AuditReport, MissingChain } from '../../../proofs/report/report.js';
import {
  capitalise,
  describeCounts,
  describeDivergence,
  describeFinding,
  describeMissing,
  headline,
  labelOf,
} from '../../../proofs/report/words.js';
import { tableLines } from '../../terminal/table.js';
import { basisLines, factLines, section, verdictLines } from './report-text.js';

type ChainReport = AuditReport['chains'][number];

const COLUMNS = ['CHAIN', 'VERDICT', 'PROFILE', 'RECORDS', 'COVERED', 'FINDINGS', 'FILES'];

function chainRow(report: ChainReport): string[] {
  const { profile, records, covered, findings, files } = report;
  return [
    labelOf(report),
    headline(report),
    profile ?? '-',
    ...[records, covered, findings.length].map(String),
    files.join(', '),
  ];
}

function missingRow({ tag, name }: MissingChain): string[] {
  return [labelOf({ chain: name, tag }), 'failed: missing-chain'];
}

function describeUnverified({ chain, tag, detail, divergence, gap, advice }: ChainReport): string {
  const place = divergence && !gap ? [`Divergence: ${describeDivergence(divergence)}.`] : [];
  return [`${labelOf({ chain, tag })}: ${detail}`, ...place, ...advice].join(' ');
}

/** Describes a chain's first finding of each kind. `verify` and the JSON report have the rest. */
function firstFindings({ chain, tag, findings }: ChainReport): string[] {
  const firsts = findings.filter(({ code }, at) => findings.findIndex((other) => other.code === code) === at);
  return firsts.map((finding) => `${labelOf({ chain, tag })}: ${describeFinding(finding)}`);
}

/** The text that `anchorlog audit` prints. */
export function auditLines(report: AuditReport): string[] {
  const { chains, skipped } = report;
  const missing = report.missing_chains ?? [];
  const rows = [...chains.map(chainRow), ...missing.map(missingRow)];
  const unverified = chains.filter(({ verdict }) => verdict !== 'verified');
  const files = (isPassedOver: boolean): string[] =>
    skipped.filter(({ passed_over }) => passed_over === isPassedOver).map(({ file, reason }) => `${file}: ${reason}`);
  return [
    ...verdictLines(report),
    ...(rows.length > 0 ? ['', ...tableLines([COLUMNS, ...rows])] : []),
    ...factLines(report, [
      ['Tenant', report.tenant],
      ['Chains', describeCounts(report)],
    ]),
    ...section('Missing', missing.map(describeMissing).map(capitalise)),
    ...section('Not verified', unverified.map(describeUnverified)),
    ...section('Worth a look', chains.flatMap(firstFindings)),
    ...section('Unchecked files', files(false)),
    ...section('Passed over', files(true)),
    ...section('Checked', report.checked),
    ...section('Not checked', report.not_checked),
    ...basisLines(report),
  ];
}
