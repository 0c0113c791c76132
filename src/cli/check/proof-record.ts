import { AnchorlogError, quote } from '../../../proofs/errors.js';
import { verifyRecordProof } from '../../../proofs/hosted/record-proof.js';
import { exactCanonicalJson } from '../../../proofs/json/exact.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { formatTime } from '../../../proofs/time.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { tableLines } from '../../terminal/table.js';
import { checkpointFacts, checkpointLines, type ProofReport } from './proof-report.js';

function fieldLines(title: string, record: JsonObject | string): string[] {
  if (typeof record === 'string') return ['', title, `  ${record}`];
  const rows = Object.entries(record).map(([key, value]) => [
    `  ${key}`,
    typeof value === 'string' && !/^([-\d"[{]|true$|false$|null$)/.test(value) ? value : exactCanonicalJson(value),
  ]);
  return ['', title, ...tableLines(rows)];
}

/** Verifies a record proof, and describes it. @throws if it does not verify, or is of another tenant or chain. */
export function recordReport(text: string, policy: Policy, expected: { tenant?: string; chain?: string }): ProofReport {
  const { tenant, chain, profile, position, record, next, isFollowed, checkpoint, witnessed } = verifyRecordProof(
    text,
    policy,
  );
  if ((expected.tenant || tenant) !== tenant || (expected.chain ?? chain) !== chain) {
    throw new AnchorlogError('bad-proof', `the proof is of the chain ${quote(chain)} of the tenant ${tenant}`);
  }
  const before = position === 1 ? "the chain's start" : `record ${position - 1}`;
  const lines = [
    `valid: record ${position} of the chain ${JSON.stringify(chain)} of the tenant ${tenant}`,
    `Profile     ${profile}`,
    witnessed === undefined
      ? `Linked to   ${before}${isFollowed ? ` and record ${position + 1}` : ''}`
      : `Witnessed   ${witnessed === null ? 'at no known time' : `by ${formatTime(witnessed)}`}`,
    ...checkpointLines(checkpoint),
    ...fieldLines(`Record ${position}`, record),
    ...(next ? fieldLines(`Record ${position + 1}`, next) : []),
  ];
  const notes = [
    ...(isFollowed ? [] : ['The proof shows no record after this one, which does not mean that there is none.']),
    `It shows ${witnessed === undefined ? 'the fields above, and no protected content' : 'this record, and no other. But any hash in it, such as a link, lets a reader test guesses at what was hashed'}. ` +
      'To learn whether the chain is whole, run "anchorlog verify".',
  ];
  const facts = {
    kind: 'record',
    tenant,
    chain,
    profile,
    position,
    checkpoint: checkpointFacts(checkpoint),
    record,
    next: next ?? null,
    witnessed,
  };
  return { valid: true, facts, lines, notes };
}
