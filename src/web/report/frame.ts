import { printableJson } from '../../../proofs/printable.js';
import { formatVkey } from '../../../proofs/tlog/keys.js';
import type { AuditReport, Report } from '../../../proofs/report/report.js';
import { button, byId, download, h, type Child } from '../dom.js';
import type { ChainResult, Settings } from '../jobs/verdicts.js';
import { code, count, facts, listSection, section, time, type Fact } from '../parts.js';
import { describeQuorum } from '../policy-summary.js';
import { provenanceOf } from '../provenance.js';
import { describeRecords, type Records } from '../verify/records.js';
import { caveatsOf } from './caveats.js';
import { verdictBanner } from './verdict.js';

/** What a report was made from. */
export interface Inputs {
  records: Records;
  settings: Settings;
  bundle?: File;
  startedAt: number;
}

/** What the report on a chain and that on a folder have in common. */
export function reportFrame(
  report: Report | AuditReport,
  chains: readonly ChainResult[],
  inputs: Inputs,
  subject: Fact[],
  ...body: Child[]
): Child {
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
    verdictBanner(report, report.verdict === 'verified' ? caveatsOf(chains, inputs) : []),
    h(
      'div',
      'part summary',
      facts([['Records', describeRecords(inputs.records)], ['Tenant', report.tenant], ...subject, ['As of', asOf]]),
      actions,
    ),
    body,
    listSection('Not checked', report.not_checked),
    listSection('Checked', report.checked),
    section('What this rests on', facts(basisOf(report, inputs))),
  );
}

function basisOf({ checkpoint }: Report | AuditReport, { settings, bundle, startedAt }: Inputs): Fact[] {
  const { policy, origin, nonce, maxAge, allowTail, trustLog, scan } = settings;
  const logs = policy?.logs.filter(({ key }) => key.name === origin) ?? [];
  const age = [nonce && 'your nonce', maxAge !== undefined && `an age of at most ${count(maxAge, 'second')}`];
  const guards = age.filter(Boolean).join(' and ');
  const allowed = [
    allowTail && `a tail of up to ${count(allowTail, 'record')}`,
    trustLog && policy?.quorum === 'none' && 'the log’s own word',
  ];
  const answers = bundle
    ? `From the bundle ${bundle.name}, ${guards ? `held to ${guards}` : 'with no nonce or age asked of it, so it may be an old one'}`
    : `Asked for during this check${scan ? ', with a scan of the log' : ''}`;
  return [
    ['Checked at', `${time(startedAt)}, by this computer’s clock`],
    ['Page', `anchorlog ${byId('version').textContent}, from ${provenanceOf(policy).source}`],
    ['Answers', policy && answers],
    ['You allowed', allowed.filter(Boolean).join(', and ')],
    ...logs.map(({ key }): Fact => ['Log’s key', code(formatVkey(key))]),
    ...(policy?.witnesses ?? []).map(({ name, key }): Fact => ['Witness', [h('div', '', name), code(formatVkey(key))]]),
    ['Quorum', policy && describeQuorum(policy)],
    [
      'Checkpoint',
      checkpoint && [
        h(
          'div',
          '',
          `${count(checkpoint.size, 'leaf', 'leaves')}, cosigned by ${checkpoint.cosigners.join(', ') || 'no witness'}`,
        ),
        code(checkpoint.root),
      ],
    ],
  ];
}
