import type { Finding } from '../../proofs/profiles/profile.js';
import type { Divergence, Report } from '../../proofs/verdict/report.js';

// What the command and the web page both say of a report.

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

export function describeFinding({ message, line, file }: Finding): string {
  return line === undefined ? message : `${message} (${describePlace(line, file)})`;
}

/** Options go by their flags. */
export function nextSteps({ reason, divergence }: Pick<Report, 'reason'> & Partial<Report>): string[] {
  const mayBeMisordered = divergence?.file !== undefined && (reason === 'sequence-mismatch' || reason === 'replaced');
  return [...(reason ? [NEXT_STEP[reason]] : []), ...(mayBeMisordered ? [FILE_ORDER] : [])];
}
