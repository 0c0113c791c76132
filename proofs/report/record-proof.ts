import { parseGeneration } from '../anchor/series.js';
import { AnchorlogError, quote } from '../errors.js';
import { verifyRecordProof } from '../hosted/record-proof.js';
import { exactCanonicalJson } from '../json/exact.js';
import type { JsonObject } from '../json/strict.js';
import { formatTime } from '../time.js';
import type { Policy } from '../tlog/policy.js';
import { checkpointFacts, checkpointRows, type ProofReport, type Row } from './proof.js';

/** A string that could be mistaken for another type of value is shown in quotes. */
function contentOf(record: JsonObject | string): string | Row[] {
  if (typeof record === 'string') return record;
  return Object.entries(record).map(([key, value]) => [
    key,
    typeof value === 'string' && !/^([-\d"[{]|true$|false$|null$)/.test(value) ? value : exactCanonicalJson(value),
  ]);
}

/** Verifies a record proof, and describes it. @throws if it does not verify, or is of another tenant or chain. */
export function recordReport(text: string, policy: Policy, expected: { tenant?: string; chain?: string }): ProofReport {
  const { tenant, chain, profile, position, record, next, isFollowed, checkpoint, witnessed } = verifyRecordProof(
    text,
    policy,
  );
  // As everywhere, a name with no number stands for all of a series.
  const isOfChain = [undefined, chain, parseGeneration(chain).series, `${chain}#1`].includes(expected.chain);
  if ((expected.tenant || tenant) !== tenant || !isOfChain) {
    throw new AnchorlogError('bad-proof', `the proof is of the chain ${quote(chain)} of the tenant ${tenant}`);
  }
  const before = position === 1 ? "the chain's start" : `record ${position - 1}`;
  const statement = `record ${position} of the chain ${JSON.stringify(chain)} of the tenant ${tenant}`;
  const rows: Row[] = [
    ['Profile', profile],
    witnessed === undefined
      ? ['Linked to', `${before}${isFollowed ? ` and record ${position + 1}` : ''}`]
      : ['Witnessed', witnessed === null ? 'at no known time' : `by ${formatTime(witnessed)}`],
    ...checkpointRows(checkpoint),
  ];
  const records = [record, ...(next ? [next] : [])].map((one, at) => {
    return { title: `Record ${position + at}`, content: contentOf(one) };
  });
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
  return { valid: true, facts, statement, rows, records, notes };
}
