import { createQuestion } from '../../proofs/options.js';
import type { Provenance } from '../../proofs/report/report.js';
import { countWithNoun, firstFew } from '../../proofs/report/words.js';
import { formatTime } from '../../proofs/time.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import type { Call, Check } from './check.js';
import { repeatSection } from './command.js';
import { code, facts, named, period, section, type Fact } from './components.js';
import { compactList } from './lists.js';
import { h, type Child } from './markup.js';

/** What was asked. */
export function questionFacts({ report, call }: Check): Fact[] {
  const { tenant, since, as_of: asOf } = report;
  const whole = 'chains' in report ? 'Is every chain that the tenant anchored here' : 'Is all of this chain here';
  return [
    ['Question', `${whole}, whole and unaltered?`],
    ['Given', firstFew(call.paths)],
    ['Tenant', tenant],
    ['Since', since !== null && formatTime(since)],
    ['As of', asOf !== null && formatTime(asOf)],
  ];
}

/** What a later reader needs in order to rely on the report: the keys, the options, the command and the files' hashes. */
export function basisSections(check: Check): Child {
  const { inputs } = check.report;
  return [
    section('What this rests on', facts(basisFacts(check))),
    repeatSection(check),
    inputs.length > 0 && section('Files, with their SHA-256', compactList(inputs, describeFile, 'files')),
  ];
}

function describeFile({ file, bytes, sha256 }: Provenance['inputs'][number]): Child {
  return [
    named(file ?? '-'),
    bytes !== null && h('span', 'quiet', ` ${countWithNoun(bytes, 'byte')}`),
    h('div', '', sha256 === null ? 'not read to its end' : code(sha256)),
  ];
}

export function describeQuorum({ groups, quorum }: Policy): string {
  const describe = (name: string, isInner: boolean): string => {
    const group = groups.find((one) => one.name === name);
    if (!group) return name;
    const text = `${group.threshold} of ${group.members.map((member) => describe(member, true)).join(', ')}`;
    return isInner ? `(${text})` : text;
  };
  return quorum === 'none' ? 'none: nothing keeps the log from hiding an anchor' : describe(quorum, false);
}

function basisFacts({ report: { checked_at, keys, checkpoint }, call }: Check): Fact[] {
  const { policy } = call.settings;
  const cosigners = checkpoint?.cosigners.join(', ') || 'no witness';
  const witness = ([name, vkey]: [string, string]): Fact => {
    const url = policy?.witnesses.find((one) => one.name === name)?.url;
    return ['Witness', [h('div', '', name, ' ', h('span', 'quiet', url)), code(vkey)]];
  };
  return [
    ['Checked at', `${formatTime(checked_at)}, by the checking computer’s clock`],
    ['Checked by', call.program],
    ['Answers', describeAnswers(call)],
    ['Allowed', describeAllowed(call)],
    ...(keys?.log ?? []).map((vkey): Fact => ['Log’s key', code(vkey)]),
    ...Object.entries(keys?.witnesses ?? {}).map(witness),
    ['Quorum', policy && describeQuorum(policy)],
    [
      'Checkpoint',
      checkpoint && [
        h('div', '', `${countWithNoun(checkpoint.size, 'leaf', 'leaves')}, cosigned by ${cosigners}`),
        code(checkpoint.root),
      ],
    ],
  ];
}

function describeAnswers({ settings, files: { bundle } }: Call): string | undefined {
  const { policy, nonce, asOf, scan } = settings;
  if (!policy) return undefined;
  if (!bundle && !scan) return 'Asked for during this check';
  const { maxAge } = createQuestion(policy, settings);
  const limits = [
    nonce && 'your nonce',
    asOf !== undefined && 'your as-of time',
    maxAge !== Infinity && `an age of at most ${period(maxAge)}`,
  ];
  const source = bundle ? `From the bundle ${String(bundle)}` : 'Asked for during this check, with a scan of the log';
  return `${source}, held to ${limits.filter(Boolean).join(' and ')}`;
}

function describeAllowed({ settings }: Call): string {
  const { policy, since, allowTail, lateAfter, trustLog, exclude = [] } = settings;
  const allowed = [
    since !== undefined && `the absence of what was witnessed before ${formatTime(since)}`,
    allowTail && `a tail of up to ${countWithNoun(allowTail, 'record')}`,
    lateAfter !== undefined && `a delay of up to ${period(lateAfter)}`,
    trustLog && policy?.quorum === 'none' && 'the log’s own word',
    exclude.length > 0 && `passing over ${exclude.join(', ')}`,
  ];
  return allowed.filter(Boolean).join('; ');
}
