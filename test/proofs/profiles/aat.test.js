import { hash } from 'node:crypto';
import t from 'tap';
import { aatDigest } from '../../../dist/proofs/profiles/aat.js';
import { aatChain, linkAat } from '../../support/chains.js';
import { hex } from '../signing.js';
import { badAt, read, sound } from './reading.js';

const chain = aatChain(3);
const edited = (fields, index = 1) => chain.with(index, { ...chain[index], ...fields });
const failed = (reason, record) => ({
  verdict: 'failed',
  reason,
  records: record - 1,
  divergence: { record, line: record },
});
const OTHER_HASH = 'a'.repeat(128);

t.test('a sound chain alone is unconfirmed, in any key order', async (t) => {
  const reversed = chain.map((record) => Object.fromEntries(Object.entries(record).reverse()));
  t.has(await read(reversed), {
    verdict: 'unconfirmed',
    reason: 'no-policy',
    records: 3,
    covered: 0,
    chain: 'ach_1',
    profile: 'aat-ref-1',
  });
});

t.test('keys sort by UTF-16 code unit, and none is special', async (t) => {
  const record = JSON.parse(
    '{"\uffff":1,"😀":2,"toJSON":3,"__proto__":{"hash":4},"9":5,"10":6,"hash":"h","previous_hash":"p"}',
  );
  const payload = '{"10":6,"9":5,"__proto__":{"hash":4},"toJSON":3,"😀":2,"\uffff":1}';
  t.equal(hex(aatDigest(record)), hash('sha512', `TRUNNION-AUDIT-REF-V1\np\n${payload}`));
});

t.test('of several faults in a record, the first in the table wins', async (t) => {
  for (const [index, link] of ['genesis-mismatch', 'link-mismatch'].entries()) {
    const fields = {};
    for (const [reason, fault] of [
      ['digest-mismatch', { further: null }],
      [link, { previous_hash: OTHER_HASH }],
      ['sequence-mismatch', { sequence: 0 }],
      ['chain-mismatch', { chain_id: 'other' }],
      ['schema', { actor: null }],
    ]) {
      t.has(
        await read(edited(Object.assign(fields, fault), index), { chain: 'ach_1' }),
        failed(reason, index + 1),
        reason,
      );
    }
  }
});

t.test('records removed, repeated, reordered or hashed again', async (t) => {
  t.has(await read(chain.slice(1)), { ...failed('sequence-mismatch', 1), first_record: 2, records: 2 });
  t.has(await read(chain.toSpliced(1, 1)), failed('sequence-mismatch', 2));
  t.has(await read([...chain, chain[2]]), failed('sequence-mismatch', 4));
  t.has(await read([chain[0], chain[2], chain[1]]), failed('sequence-mismatch', 2));
  t.has(await read(chain.with(1, linkAat(edited({ task_id: 'x' }))[1])), failed('link-mismatch', 3));
  t.has(await read(linkAat(chain, OTHER_HASH)), failed('genesis-mismatch', 1));
  t.has(await read(linkAat(edited({ chain_id: 'other' }))), failed('chain-mismatch', 2));
});

t.test('the schema', async (t) => {
  const required = Object.keys(chain[0]).filter((field) => field !== 'on_behalf_of');
  for (const fields of [
    ...required.flatMap((field) => [{ [field]: undefined }, { [field]: null }]),
    { schema_version: 'aat-ref-2' },
    { sequence: '2' },
    { sequence: 2.5 },
    { chain_id: 1 },
    { hash: chain[1].hash.toUpperCase() },
    { previous_hash: 'ab' },
  ]) {
    t.has(await read(edited(fields)), failed('schema', 2), Object.keys(fields)[0]);
  }
  await t.rejects(read([{ other: 1 }]), { code: 'unreadable' });
  await t.rejects(read(chain, { profile: 'unknown' }), { code: 'bad-argument' });
});

t.test('a required field must be of a type that can say something', async (t) => {
  const nothing = [false, true, '', ' ', [], ['text']];
  for (const [field, good, bad] of [
    ['recorded_at', ['yesterday', 1767225600], [{}]],
    ['event_type', ['other'], [0, 1, {}]],
    ['task_id', ['t', ' ', 0], [{}]],
    ...['actor', 'action', 'authority', 'outcome'].map((part) => [part, ['text', { id: 1 }], [0, 1]]),
  ]) {
    for (const value of good) t.has(await read(aatChain(1, { [field]: value })), sound(1), `${field}: ${value}`);
    for (const value of [...nothing.filter((one) => !good.includes(one)), ...bad]) {
      t.match(await read(aatChain(1, { [field]: value })), {
        ...badAt('schema', 1),
        detail: `"${field}" is blank, or`,
      });
    }
  }
});
