import { RecordError, verifyOffline } from 'anchorlog/proofs';
import t from 'tap';
import { hex, sha256 } from '../signing.js';
import { anchorsOf, failed, verifyAgainst, source, VERIFIED } from '../verdict/servers.js';
import { badAt, filesOf, found, read, sound } from './reading.js';

/** Each digit is a record. */
async function readDigits(files, context) {
  let head = Buffer.alloc(32);
  for (const file of files) {
    for await (const chunk of file) {
      for (const digit of Buffer.from(chunk).toString()) {
        if (!/\d/.test(digit)) throw new RecordError('schema', 'it is no digit', 1);
        if (digit === '0') context.onFinding({ code: 'zero', message: 'A zero.' });
        context.onRecord((head = sha256(head, digit)), 1, `2026-01-01T00:00:0${digit}Z`);
      }
    }
  }
}
const profile = { name: 'digits', read: readDigits };
const first = sha256(Buffer.alloc(32), '1');
const records = [first, sha256(first, '2')].map((head) => ({ hash: hex(head) }));
const sources = { a: source('a', anchorsOf([1, 2], { records, profile: 'digits' })) };

t.test('its heads are held against the anchors', async (t) => {
  t.has(await verifyAgainst('12', sources, { profile }), { ...VERIFIED, profile: 'digits', covered: 2 });
  t.has(await verifyAgainst('1', sources, { profile }), failed('truncated'));
  t.has(await verifyAgainst('13', sources, { profile }), failed('replaced', { divergence: { record: 2, after: 1 } }));
  await t.rejects(verifyAgainst('12', sources), {
    code: 'bad-argument',
    message: /"digits" is not one that can be read/,
  });
  await t.rejects(verifyAgainst('12', sources, { profile: { ...profile, name: 'other' } }), /anchored as "digits"/);
});

t.test('its bad records, findings and times go into the report', async (t) => {
  t.has(await read('12x', { profile }), { ...badAt('schema', 3), detail: 'Record 3 is bad: it is no digit.' });
  t.same(found(await read('10', { profile })), ['zero more', 'time-backwards 2']);
});

t.test('one that leaves input unread reaches no verdict', async (t) => {
  const oneFile = { name: 'digits', read: ([file], context) => readDigits([file], context) };
  const oneChunk = {
    name: 'digits',
    async read([file], context) {
      for await (const chunk of file) return readDigits([[chunk]], context);
    },
  };
  const unread = { code: 'bad-argument', message: /did not read every file/ };
  t.has(await verifyAgainst('12', sources, { profile: oneFile }), VERIFIED);
  await t.rejects(verifyAgainst(filesOf({ a: '12', b: '3' }), sources, { profile: oneFile }), unread);
  await t.rejects(
    verifyAgainst([Buffer.from('12'), Buffer.from('3')].values(), sources, { profile: oneChunk }),
    unread,
  );
});

t.test('one that lists its files first still has each record placed', async (t) => {
  const listing = { name: 'digits', read: (files, context) => readDigits([...files], context) };
  t.has(await verifyOffline(filesOf({ a: '1x', b: '3' }), { profile: listing }), { divergence: { file: 'a' } });
  t.has(await verifyOffline(filesOf({ a: '12', b: '3' }), { profile: listing }), sound(3));
});

t.test('wrong calls', async (t) => {
  const giving = (head) => ({ name: 'digits', read: async (_files, context) => context.onRecord(head, 1) });
  for (const head of [Buffer.alloc(19), Buffer.alloc(65), 'a'.repeat(32)]) {
    await t.rejects(read('1', { profile: giving(head) }), { code: 'bad-argument', message: /20 to 64 bytes/ });
  }
  await t.rejects(read('1', { profile: { ...profile, name: 'Digits' } }), /a profile name is/);
  await t.rejects(read('1', { profile: { ...profile, name: 'aat-ref-1' } }), /built-in/);
  for (const input of [Buffer.from('{}'), ['{}']]) await t.rejects(verifyOffline(input, {}), /Uint8Array pieces/);
});
