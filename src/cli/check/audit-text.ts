import type { AuditReport } from '../../../proofs/report/report.js';
import { describeCounts, describeFinding, labelOf } from '../../../proofs/report/words.js';
import { section } from '../../terminal/table.js';
import { chainLines } from './chain-table.js';
import { basisLines, factLines, verdictLines } from './report-text.js';

/** Describes a chain's first finding of each kind. `verify` and the JSON report have the rest. */
function firstFindings({ chain, tag, findings }: AuditReport['chains'][number]): string[] {
  const firsts = findings.filter(({ code }, at) => findings.findIndex((other) => other.code === code) === at);
  return firsts.map((finding) => `${labelOf({ chain, tag })}: ${describeFinding(finding)}`);
}

/** The text that `anchorlog audit` prints. */
export function auditLines(report: AuditReport): string[] {
  const facts = factLines(report, [
    ['Tenant', report.tenant],
    ['Chains', describeCounts(report)],
  ]);
  return [
    ...verdictLines(report),
    ...chainLines(report, facts),
    ...section('Worth a look', report.chains.flatMap(firstFindings)),
    ...section('Checked', report.checked),
    ...section('Not checked', report.not_checked),
    ...basisLines(report),
  ];
}
