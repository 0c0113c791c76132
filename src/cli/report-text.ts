import type { Finding } from '../../proofs/profiles/profile.js';
import { formatTime } from '../../proofs/time.js';
import type { Divergence, Report } from '../../proofs/verdict/report.js';
import { EXIT } from '../service/command.js';

export const VERDICT_EXIT = { verified: EXIT.ok, failed: EXIT.failed, unconfirmed: EXIT.unconfirmed } as const;

const DAMAGED = 'Do not rely on the file from this record on. Keep it as it is, and ask its owner for the original.';

const FILE_ORDER = 'First check that you gave every file, the oldest first: a shell sorts log.10 before log.2.';

const NEXT_STEP: Record<NonNullable<Report['reason']>, string> = {
  schema: DAMAGED,
  'chain-mismatch': 'Check that this is the file of the chain that you were asked to audit.',
  'sequence-mismatch': `Records were removed, added or reordered. ${DAMAGED}`,
  'genesis-mismatch': `The file does not start where a chain starts. ${DAMAGED}`,
  'link-mismatch': `This record, or the one before it, was changed or put in later. ${DAMAGED}`,
  'digest-mismatch': `This record was changed after it was written. ${DAMAGED}`,
  truncated:
    'Ask for the missing records. If the file is an earlier export of a live chain, give the time of the export with --as-of.',
  replaced: 'This is not the chain that was anchored. Keep the file as it is, and ask its owner for the original.',
  'split-view': "Trust nothing from this log. Keep this report, and tell the witnesses' operators.",
  'bad-signature': 'Do not take the signed head as proof of who wrote the records.',
  'missing-chain':
    'Ask for the missing chains. If the folder is an earlier export, give the time of the export with --as-of.',
  stale: 'Ask for a new bundle, made with a --nonce of your own, or scan again when the witnesses have cosigned anew.',
  'no-policy': 'Run this again with --policy, --tenant and --chain. Get the policy from someone that you trust.',
  'no-witness': "Use a policy with a witness, or give --trust-log if you accept the log's own word.",
  'no-answer': 'Try again when those listed as silent can be reached. Witnesses that are no mirrors need --scan.',
  'no-history': "Try again later, and tell the witnesses' operators if it stays so.",
  'not-anchored':
    "Check the tenant, the chain's name and any --as-of. If they are right, ask the owner to anchor the chain.",
  'unanchored-tail': 'Ask the owner to anchor the newest records, or accept them unconfirmed with --allow-tail.',
};

export function headline({ verdict, reason }: Pick<Report, 'verdict' | 'reason'>): string {
  return reason ? `${verdict}: ${reason}` : verdict;
}

function describePlace(line: number, file: string | undefined): string {
  return file === undefined ? `line ${line}` : `line ${line} of ${file}`;
}

export function describeDivergence({ record, line, file, after }: Divergence): string {
  const place =
    line === null ? `record ${record}, past the end of the file` : `record ${record}, at ${describePlace(line, file)}`;
  return `${place}; ${after > 0 ? `records 1 to ${after} match an anchor` : 'no anchor confirms a record before it'}`;
}

function describeCheckpoint({ origin, size, root, cosigners }: NonNullable<Report['checkpoint']>): string {
  return `${origin}, size ${size}, root ${root}, cosigned by ${cosigners.join(', ') || 'no witness'}`;
}

function describeWitnessing({ first_witnessed: first, last_witnessed: last }: Report): string | null {
  return first === null || last === null ? null : `first anchor ${formatTime(first)}, last ${formatTime(last)}`;
}

export function section(title: string, items: readonly string[]): string[] {
  return items.length === 0 ? [] : ['', title, ...items.map((item) => `  - ${item}`)];
}

export function describeFinding({ message, line, file }: Finding): string {
  return line === undefined ? message : `${message} (${describePlace(line, file)})`;
}

type Fact = [label: string, value: string | null];

export function verdictLines(report: Pick<Report, 'verdict' | 'reason' | 'detail'>): string[] {
  return [headline(report), report.detail, ...(report.reason ? [NEXT_STEP[report.reason]] : [])];
}

/** Who was heard, and as of when, between the facts that a report has of its own. */
export function factLines(
  report: Pick<Report, 'as_of' | 'checkpoint' | 'answered' | 'silent'>,
  before: readonly Fact[],
  after: readonly Fact[] = [],
): string[] {
  const facts: Fact[] = [
    ...before,
    ['As of', report.as_of === null ? null : formatTime(report.as_of)],
    ['Checkpoint', report.checkpoint && describeCheckpoint(report.checkpoint)],
    ['Answered', report.answered.join(', ')],
    ['Silent', report.silent.join(', ')],
    ...after,
  ];
  return ['', ...facts.flatMap(([label, value]) => (value ? `${label.padEnd(12)}${value}` : []))];
}

function mayBeMisordered({ reason, divergence }: Report): boolean {
  return divergence?.file !== undefined && (reason === 'sequence-mismatch' || reason === 'replaced');
}

export function reportLines(report: Report): string[] {
  const subject: Fact[] = [
    ['Divergence', report.divergence && describeDivergence(report.divergence)],
    ['Tenant', report.tenant],
    ['Chain', report.chain],
    ['Profile', report.profile],
    ['Records', `${report.records} read, ${report.covered} covered by anchors`],
  ];
  return [
    ...verdictLines(report),
    ...(mayBeMisordered(report) ? [FILE_ORDER] : []),
    ...factLines(report, subject, [['Witnessed', describeWitnessing(report)]]),
    ...section('Worth a look', report.findings.map(describeFinding)),
    ...section('Checked', report.checked),
    ...section('Not checked', report.not_checked),
  ];
}
