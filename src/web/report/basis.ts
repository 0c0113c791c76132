import { createQuestion } from '../../../proofs/options.js';
import type { Provenance, Summary } from '../../../proofs/report/report.js';
import { code, count, facts, period, section, time, type Fact } from '../components.js';
import { byId, h, type Child } from '../dom.js';
import type { Settings } from '../jobs/verdicts.js';
import { compactList } from '../lists.js';
import { describeQuorum } from '../policy-summary.js';
import { describeProvenance } from '../provenance.js';
import type { ChosenRecords } from '../verify/records.js';

/**
 * The sections that a later reader needs in order to rely on the report: the files' hashes, the keys and the options.
 */
export function basisSections(report: Summary & Provenance, inputs: ReportInputs): Child {
  return [
    report.inputs.length > 0 && section('Files, with their SHA-256', compactList(report.inputs, describeFile, 'files')),
    section('What this rests on', facts(basisFacts(report, inputs))),
  ];
}

function describeFile({ file, bytes, sha256 }: Provenance['inputs'][number]): Child {
  return [
    h('bdi', 'chosen', file),
    bytes !== null && h('span', 'quiet', ` ${count(bytes, 'byte')}`),
    h('div', '', sha256 === null ? 'not read to its end' : code(sha256)),
  ];
}

function basisFacts({ checked_at, keys, checkpoint }: Summary & Provenance, inputs: ReportInputs): Fact[] {
  const { policy } = inputs.settings;
  const cosigners = checkpoint?.cosigners.join(', ') || 'no witness';
  return [
    ['Checked at', `${time(checked_at)}, by this computer’s clock`],
    ['Page', `anchorlog ${byId('version').textContent}, from ${describeProvenance(policy).source}`],
    ['Answers', describeAnswers(inputs)],
    ['You allowed', describeAllowed(inputs)],
    ...(keys?.log ?? []).map((vkey): Fact => ['Log’s key', code(vkey)]),
    ...Object.entries(keys?.witnesses ?? {}).map(([name, vkey]): Fact => ['Witness', [h('div', '', name), code(vkey)]]),
    ['Quorum', policy && describeQuorum(policy)],
    [
      'Checkpoint',
      checkpoint && [
        h('div', '', `${count(checkpoint.size, 'leaf', 'leaves')}, cosigned by ${cosigners}`),
        code(checkpoint.root),
      ],
    ],
  ];
}

function describeAnswers({ settings, bundle }: ReportInputs): string | undefined {
  const { policy, nonce, asOf, scan } = settings;
  if (!policy) return undefined;
  if (!bundle && !scan) return 'Asked for during this check';
  const { maxAge } = createQuestion(policy, settings);
  const limits = [
    nonce && 'your nonce',
    asOf !== undefined && 'your as-of time',
    maxAge !== Infinity && `an age of at most ${period(maxAge)}`,
  ];
  const source = bundle ? `From the bundle ${bundle.name}` : 'Asked for during this check, with a scan of the log';
  return `${source}, held to ${limits.filter(Boolean).join(' and ')}`;
}

function describeAllowed({ settings }: ReportInputs): string {
  const { policy, since, allowTail, lateAfter, trustLog, exclude = [] } = settings;
  const allowed = [
    since !== undefined && `the absence of what was witnessed before ${time(since)}`,
    allowTail && `a tail of up to ${count(allowTail, 'record')}`,
    lateAfter !== undefined && `a delay of up to ${period(lateAfter)}`,
    trustLog && policy?.quorum === 'none' && 'the log’s own word',
    exclude.length > 0 && `passing over ${exclude.join(', ')}`,
  ];
  return allowed.filter(Boolean).join('; ');
}

/** What a report was made from. */
export interface ReportInputs {
  records: ChosenRecords;
  settings: Settings;
  bundle?: File;
}
