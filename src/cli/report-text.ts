import type { Divergence, Report } from '../../proofs/verdict/report.js';
import { EXIT } from '../service/command.js';
import { formatTime } from './time.js';

export const VERDICT_EXIT = { verified: EXIT.ok, failed: EXIT.failed, unconfirmed: EXIT.unconfirmed } as const;

const DAMAGED = 'Do not rely on the file from this record on. Keep it as it is, and ask its owner for the original.';

const NEXT_STEP: Record<NonNullable<Report['reason']>, string> = {
  schema: DAMAGED,
  'chain-mismatch': 'Check that this is the file of the chain that you were asked to audit.',
  'sequence-mismatch': `Records were removed, added or reordered. ${DAMAGED}`,
  'genesis-mismatch': `The file does not start where a chain starts. ${DAMAGED}`,
  'link-mismatch': `This record, or the one before it, was changed or put in later. ${DAMAGED}`,
  'digest-mismatch': `This record was changed after it was written. ${DAMAGED}`,
  truncated:
    'Ask for the missing records. If the file is an earlier export of a live chain, give its date with --as-of.',
  replaced: 'This is not the chain that was anchored. Keep the file as it is, and ask its owner for the original.',
  'split-view': "Trust nothing from this log. Keep this report, and tell the witnesses' operators.",
  'no-policy': 'Run this again with --policy, --tenant and --chain. Get the policy from someone that you trust.',
  'no-witness': "Use a policy with a witness, or give --trust-log if you accept the log's own word.",
  'no-answer': 'Try again when those listed as silent can be reached. At least one witness must be a mirror.',
  'no-history': "Try again later, and tell the witnesses' operators if it stays so.",
  'not-anchored': "Check the tenant and the chain's name. If they are right, ask the owner to anchor the chain.",
  'unanchored-tail': 'Ask the owner to anchor the newest records, or accept them unconfirmed with --allow-tail.',
};

export function headline({ verdict, reason }: Pick<Report, 'verdict' | 'reason'>): string {
  return reason ? `${verdict}: ${reason}` : verdict;
}

export function describeDivergence({ record, line, after }: Divergence): string {
  const place = line === null ? `record ${record}, past the end of the file` : `record ${record}, at line ${line}`;
  return `${place}; ${after > 0 ? `records 1 to ${after} match an anchor` : 'no anchor confirms a record before it'}`;
}

function describeCheckpoint({ origin, size, root, cosigners }: NonNullable<Report['checkpoint']>): string {
  return `${origin}, size ${size}, root ${root}, cosigned by ${cosigners.join(', ') || 'no witness'}`;
}

function describeWitnessing({ first_witnessed: first, last_witnessed: last }: Report): string | null {
  return first === null || last === null ? null : `first anchor ${formatTime(first)}, last ${formatTime(last)}`;
}

function section(title: string, items: readonly string[]): string[] {
  return items.length === 0 ? [] : ['', title, ...items.map((item) => `  - ${item}`)];
}

export function reportLines(report: Report): string[] {
  const facts: [string, string | null][] = [
    ['Divergence', report.divergence && describeDivergence(report.divergence)],
    ['Tenant', report.tenant],
    ['Chain', report.chain],
    ['Profile', report.profile],
    ['Records', `${report.records} read, ${report.covered} covered by anchors`],
    ['As of', report.as_of === null ? null : formatTime(report.as_of)],
    ['Checkpoint', report.checkpoint && describeCheckpoint(report.checkpoint)],
    ['Answered', report.answered.join(', ')],
    ['Silent', report.silent.join(', ')],
    ['Witnessed', describeWitnessing(report)],
  ];
  return [
    headline(report),
    report.detail,
    ...(report.reason ? [NEXT_STEP[report.reason]] : []),
    '',
    ...facts.flatMap(([label, value]) => (value ? `${label.padEnd(12)}${value}` : [])),
    ...section(
      'Worth a look',
      report.findings.map(({ message }) => message),
    ),
    ...section('Checked', report.checked),
    ...section('Not checked', report.not_checked),
  ];
}
