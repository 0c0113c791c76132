import type { AuditReport } from '../../../proofs/report/report.js';
import { describeFinding } from '../../../proofs/report/words.js';
import { button, fill, h, type Child } from '../dom.js';
import type { Sketch } from '../jobs/sketch.js';
import type { FolderResult } from '../jobs/verdicts.js';
import { code, count, facts, note, number, section } from '../parts.js';
import { reportFrame, type Inputs } from './frame.js';
import { chainPicture } from './picture.js';
import { verdictMark } from './verdict.js';
import { voicesTable } from './voices.js';

type ChainReport = AuditReport['chains'][number];

const LISTED_AT_ONCE = 100;
const OPEN_AT_FIRST = 5;
const WORST_FIRST = ['failed', 'unconfirmed', 'verified'];

export function folderReport({ report, sketches }: FolderResult, inputs: Inputs): Child {
  const { missing, skipped, answered, silent } = report;
  const rank = ({ verdict }: ChainReport): number => WORST_FIRST.indexOf(verdict);
  const chains = report.chains.toSorted((a, b) => rank(a) - rank(b) || b.findings.length - a.findings.length);
  const verified = chains.filter(({ verdict }) => verdict === 'verified').length;
  const entry = (chain: ChainReport, at: number): Child =>
    chainEntry(chain, sketches.get(chain.chain!), at < OPEN_AT_FIRST && chain.verdict !== 'verified');
  return reportFrame(
    report,
    chains.map((chain) => ({ report: chain, sketch: sketches.get(chain.chain!) })),
    inputs,
    [['Chains', `${number(verified)} of ${number(chains.length)} verified, ${number(missing.length)} missing`]],
    missing.length > 0 &&
      section(
        'Missing chains',
        note('The log knows a chain by a tag, which does not give away its name.'),
        longList(missing, code),
      ),
    chains.length > 0 && section('The chains', longList(chains, entry, 'chains')),
    section(
      'Who answered for the tenant',
      facts([
        ['Answered', answered.join(', ') || 'nobody'],
        ['Silent', silent.join(', ')],
      ]),
    ),
    skipped.length > 0 &&
      section(
        'Skipped, and not checked',
        longList(skipped, ({ file, reason }) => [h('bdi', 'chosen', file), `: ${reason}`]),
      ),
  );
}

function longList<T>(items: readonly T[], render: (item: T, at: number) => Child, className = ''): Child {
  const list = h('ul', className);
  const rest = h('span');
  const more = h('p', 'note', rest, button('Show more', extend, { class: 'small' }));
  function extend(): void {
    const from = list.childElementCount;
    list.append(...items.slice(from, from + LISTED_AT_ONCE).map((item, at) => h('li', '', render(item, from + at))));
    fill(rest, `The JSON has ${number(items.length - list.childElementCount)} more. `);
    more.hidden = list.childElementCount === items.length;
  }
  extend();
  return [list, more];
}

function chainEntry(report: ChainReport, sketch: Sketch | undefined, isOpen: boolean): HTMLElement {
  const { chain, records, covered, findings, files, detail, not_checked } = report;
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
      h('bdi', 'chosen', chain),
      ' ',
      verdictMark(report),
      ' ',
      h('span', 'quiet', figures.filter(Boolean).join(', ')),
    ),
    h('p', '', detail),
    note(`From ${files.join(', then ')}`),
    chainPicture({ report, sketch }),
    voicesTable({ report, sketch }),
    list('Worth a look', findings.map(describeFinding)),
    list('Not checked in this chain', not_checked),
  );
}
