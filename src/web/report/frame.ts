// This folder draws the report on a chain (chain.ts) or on a folder (folder.ts). Start with `reportFrame` below, which
// lays out what the two share. The code here only displays a verdict and never decides one, and its wording must not
// claim more than the report does.

import { printableJson } from '../../../proofs/printable.js';
import type { AuditReport, ChainReport, Report } from '../../../proofs/report/report.js';
import { facts, listSection, time, type Fact } from '../components.js';
import { button, download, h, type Child } from '../dom.js';
import { describeRecords } from '../verify/records.js';
import { basisSections, type ReportInputs } from './basis.js';
import { listCaveats } from './caveats.js';
import { lateList } from './times.js';
import { verdictBanner } from './verdict.js';

/** Lays out a report: the verdict's banner, a summary, `body`, and then what was checked and what it rests on. */
export function reportFrame(
  report: Report | AuditReport,
  inputs: ReportInputs,
  subject: Fact[],
  ...body: Child[]
): Child {
  const chains: ChainReport[] = 'chains' in report ? report.chains : [report];
  const caveats = report.verdict === 'verified' ? listCaveats(chains, inputs.settings) : [];
  const asOf = report.as_of !== null && time(report.as_of);
  const actions = h(
    'div',
    'actions',
    button('Print', () => print()),
    button('Download as JSON', () => download('anchorlog-report.json', printableJson(report), 'application/json')),
  );
  return h(
    'article',
    { class: 'card report', 'aria-label': 'Report' },
    verdictBanner(report, caveats, report.reason === 'witnessed-late' && lateList(chains)),
    h(
      'div',
      'part summary',
      facts([['Files', describeRecords(inputs.records)], ['Tenant', report.tenant], ...subject, ['As of', asOf]]),
      actions,
    ),
    body,
    listSection('Not checked', report.not_checked),
    listSection('Checked', report.checked),
    basisSections(report, inputs),
  );
}
