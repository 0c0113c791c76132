import assert from 'node:assert/strict';
import { parsePolicy, verifyOffline } from '../../dist/proofs/index.js';
import { linkAat, ORIGINAL, renumber, WITH_OMISSION } from './chains.js';
import { pick } from './checks.js';
import { NONCE, NOW } from './log.js';

// The eight test mutations of the audit-trail specification. The original has anchors at 2, 4 and 6 records.

const [, second, third, fourth] = ORIGINAL;
const allowed = { ...third, authority: { ...third.authority, decision: 'allow' } };
const linkedAsThird = (record) => linkAat([record], second.hash)[0];

const NOT_CHECKED = ['omitted before logging'];
const ALONE = { verdict: 'unconfirmed', reason: 'no-policy' };

function attack(name, records, report, without_policy) {
  const subject = { tenant: 'acme', chain: records[0].chain_id, profile: 'aat-ref-1', answered: ['w'], as_of: NOW };
  return { name, records, report: { ...report, ...subject }, not_checked: NOT_CHECKED, without_policy };
}

/** One that the file's own hashes show. */
function evident(name, records, reason, record) {
  const divergence = { record, line: record, after: 2 };
  const outcome = { verdict: 'failed', reason };
  return attack(name, records, { ...outcome, records: record - 1, covered: 2, divergence }, outcome);
}

export const ATTACKS = [
  evident('1-edit-a-field', ORIGINAL.with(2, allowed), 'digest-mismatch', 3),
  evident('2-delete-a-record', ORIGINAL.toSpliced(2, 1), 'sequence-mismatch', 3),
  evident('3-insert-a-record', renumber(ORIGINAL.toSpliced(2, 0, linkedAsThird(allowed))), 'link-mismatch', 4),
  evident('4-reorder-two-records', ORIGINAL.toSpliced(2, 2, fourth, third), 'sequence-mismatch', 3),
  attack(
    '5-truncate-the-tail',
    ORIGINAL.slice(0, 4),
    {
      verdict: 'failed',
      reason: 'truncated',
      records: 4,
      covered: 4,
      divergence: { record: 5, line: null, after: 4, anchored: 6 },
    },
    ALONE,
  ),
  attack(
    '6-replace-the-chain',
    linkAat(ORIGINAL.map((record) => ({ ...record, actor: { type: 'agent', id: 'agt_2' } }))),
    { verdict: 'failed', reason: 'replaced', records: 6, covered: 0, divergence: { record: 2, line: 2, after: 0 } },
    ALONE,
  ),
  attack(
    '7-omit-an-event',
    WITH_OMISSION,
    { verdict: 'verified', reason: null, records: 5, covered: 5, divergence: null },
    ALONE,
  ),
  evident(
    '8-copy-to-another-tenant',
    ORIGINAL.with(2, linkedAsThird({ ...third, tenant: 'globex' })),
    'chain-mismatch',
    3,
  ),
];

export async function checkAttack(text, { report, not_checked, without_policy }, { policy, bundle }) {
  const { tenant, chain } = report;
  const verify = (options) => verifyOffline([Buffer.from(text)], { tenant, chain, ...options });
  const actual = await verify({ policy: parsePolicy(policy), bundle, nonce: NONCE });
  assert.deepEqual(pick(actual, report), report);
  for (const words of not_checked) assert.ok(actual.not_checked.join('\n').includes(words), words);
  assert.deepEqual(pick(await verify(), without_policy), without_policy);
}
