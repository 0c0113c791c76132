import { labelOf } from '../../../proofs/report/words.js';
import type { AuditReport } from '../../../proofs/report/report.js';
import { capitalise, describeCounts, describeFinding, describeMissing } from '../../../proofs/report/words.js';
import { count, facts, note, number, section } from '../components.js';
import { h, type Child } from '../dom.js';
import type { ChainDetails } from '../jobs/chain-details.js';
import type { FolderResult } from '../jobs/verdicts.js';
import { longList } from '../lists.js';
import { adviceView, rewordForPage } from './advice.js';
import type { ReportInputs } from './basis.js';
import { lengthFacts } from './chain.js';
import { reportFrame } from './frame.js';
import { chainPicture } from './picture.js';
import { serversTable } from './servers.js';
import { witnessedList } from './times.js';
import { verdictMark } from './verdict.js';

type ChainReport = AuditReport['chains'][number];

const OPEN_AT_FIRST = 5;
const WORST_FIRST = ['failed', 'unconfirmed', 'verified'];

export function folderReport({ report, detailsByChain }: FolderResult, inputs: ReportInputs): Child {
  const { skipped, answered, silent } = report;
  const rank = ({ verdict }: ChainReport): number => WORST_FIRST.indexOf(verdict);
  const chains = report.chains.toSorted((a, b) => rank(a) - rank(b) || b.findings.length - a.findings.length);
  const entry = (chain: ChainReport, at: number): Child =>
    chainEntry(chain, detailsByChain.get(chain.tag), at < OPEN_AT_FIRST && chain.verdict !== 'verified');
  return reportFrame(
    report,
    inputs,
    [['Chains', describeCounts(report)]],
    missingSection(report),
    filesSection(
      'Unchecked files',
      skipped.filter(({ passed_over }) => !passed_over),
    ),
    chains.length > 0 && section('The chains', longList(chains, entry, 'chains')),
    section(
      'Who answered for the tenant',
      facts([
        ['Answered', answered.join(', ') || 'nobody'],
        ['Silent', silent.join(', ')],
      ]),
    ),
    filesSection(
      'Passed over',
      skipped.filter(({ passed_over }) => passed_over),
    ),
  );
}

function missingSection({ missing_chains: missing, missing_complete: isComplete }: AuditReport): Child {
  if (!missing?.length) return false;
  return section(
    'Missing chains',
    longList(missing, (chain) => capitalise(describeMissing(chain))),
    missing.some(({ name }) => name === null) &&
      note('The witnesses know a chain by a tag, which does not give away its name.'),
    !isComplete && note('The answers do not rule out that more are missing.'),
  );
}

function filesSection(title: string, files: AuditReport['skipped']): Child {
  // The reason for passing a file over is fixed text, which may name a flag, so it is reworded. Other reasons may quote
  // a file's name, and are left as they are.
  const entry = ({ file, reason, passed_over }: AuditReport['skipped'][number]): Child => [
    h('bdi', 'chosen', file),
    ': ',
    passed_over ? rewordForPage(reason) : reason,
  ];
  return files.length > 0 && section(title, longList(files, entry));
}

function chainEntry(report: ChainReport, details: ChainDetails | undefined, isOpen: boolean): HTMLElement {
  const { records, covered, findings, files, detail, advice, not_checked } = report;
  const times = witnessedList({ report, details });
  const figures = [
    count(records, 'record'),
    covered < records && `${number(covered)} covered`,
    findings.length > 0 && count(findings.length, 'finding'),
  ];
  const list = (title: string, items: string[]): Child =>
    items.length > 0 && [h('h4', '', title), h('ul', '', ...items.map((item) => h('li', '', item)))];
  return h(
    'details',
    { open: isOpen ? '' : undefined },
    h(
      'summary',
      '',
      h('bdi', 'chosen', labelOf(report)),
      ' ',
      verdictMark(report),
      ' ',
      h('span', 'quiet', figures.filter(Boolean).join(', ')),
    ),
    h('p', '', detail),
    adviceView(advice),
    facts([['Files', files.join(', then ')], ...lengthFacts(report)]),
    chainPicture({ report, details }),
    times && [h('h4', '', 'Witnessed'), times],
    serversTable({ report, details }),
    list('Worth a look', findings.map(describeFinding)),
    list('Not checked in this chain', not_checked),
  );
}
