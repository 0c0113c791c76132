import { hash } from 'node:crypto';
import t from 'tap';
import { signOpening } from '../../../dist/proofs/write/opening.js';
import { signerFromSeed } from '../../../dist/src/crypto/ed25519.js';
import { aatChain, aatRecord, linkAat, nheChain } from '../../support/chains.js';
import { keyHolder } from '../signing.js';
import { anchorsOf, verifyAgainst, source, VERIFIED } from '../verdict/servers.js';
import { badAt, found, read, sound } from './reading.js';

const chainOf = (...fields) => linkAat(fields.map((one, index) => aatRecord(index + 1, one)));

/** Each word is a record's `chain_id`; "!" marks a rollover event. */
const rolled = (words) =>
  chainOf(...words.split(' ').map(([chain_id, mark]) => ({ chain_id, ...(mark && { event_type: 'chain.rollover' }) })));

t.test('a rollover allows one change of ID, in its own record or the next', async (t) => {
  for (const [words, at] of Object.entries({
    'a b! b': [2],
    'a a! b b': [3],
    'a! b': [2],
    'a a! a': [],
    'a b! c! c': [2, 3],
    'a a! b! c': [3, 4],
  })) {
    const report = await read(rolled(words), { chain: 'a' });
    t.has(report, { ...sound(words.split(' ').length), chain: 'a' }, words);
    t.same(
      found(report),
      at.map((record) => `rollover ${record}`),
    );
  }
  for (const words of ['b!', 'a b', 'a b! c', 'a b! a', 'a a! a b', 'a a! b c', 'a a! a! b c']) {
    t.has(await read(rolled(words), { chain: 'a' }), badAt('chain-mismatch', words.split(' ').length), words);
  }
});

t.test('a chain that rolled over keeps its first name', async (t) => {
  const records = rolled('a b! b');
  t.has(
    await verifyAgainst(records, { a: source('a', anchorsOf([1, 3], { records, chain: 'a' })) }, { chain: 'a' }),
    VERIFIED,
  );
  t.has(await read(records), { chain: 'a' });
  t.has(await read(records, { chain: 'b' }), badAt('chain-mismatch', 1));
});

t.test("a record's tenant must be the one being verified", async (t) => {
  t.has(await read(chainOf({ tenant: 'acme' }, {}, { tenant: null }), { tenant: 'acme' }), sound(3));
  for (const tenant of ['other', 'ACME', '', false, ['acme'], { id: 'acme' }]) {
    t.has(await read(chainOf({}, { tenant }), { tenant: 'acme' }), badAt('chain-mismatch', 2), JSON.stringify(tenant));
  }
  t.has(await read(chainOf({ tenant: 'other' })), sound(1), 'with no tenant given');
});

t.test('a vocabulary is closed', async (t) => {
  const vocabulary = { version: '7', eventTypes: ['action.completed', '1'] };
  const listed = await read(aatChain(2), { vocabulary });
  t.has(listed, sound(2));
  t.match(listed.checked.join('\n'), /vocabulary "7"/);
  t.notMatch(listed.not_checked.join('\n'), /vocabulary/);
  for (const event_type of ['action.Completed', 'action', 'chain.rollover', 1, ['action.completed']]) {
    const report = await read(chainOf({}, { event_type }), { vocabulary });
    t.has(report, badAt('schema', 2));
    t.match(report.detail, typeof event_type === 'string' ? /not in vocabulary "7"/ : /is not text/);
  }
  t.match((await read(aatChain(1))).not_checked.join('\n'), /no vocabulary was given/);
  t.match((await read(nheChain(1), { vocabulary })).not_checked.join('\n'), /The vocabulary: only aat-ref-1/);
});

const [writer, stranger] = [keyHolder('writer'), keyHolder('writer', Buffer.alloc(32, 1))];

function opening({ key = writer, signer = key, change = (text) => text } = {}) {
  const text = change(`anchorlog/opening/v1\ntenant acme\nchain ach_1\ntime 1000\nkey ${key.logVkey}\n`);
  return `${text}\n${signer.sign(text)}`;
}
const opened = (note, genesis = hash('sha512', note)) =>
  linkAat([aatRecord(1, { opening: note }), aatRecord(2)], genesis);

t.test('a signed opening stands in for the zeros', async (t) => {
  const signer = signerFromSeed('writer', 1, writer.seed);
  t.equal(signOpening({ tenant: 'acme', chain: 'ach_1', time: 1000 }, signer), opening());

  const known = await read(opened(opening()), { tenant: 'acme', openedBy: writer.logVkey });
  t.has(known, sound(2));
  t.match(known.checked.join('\n'), /signed the opening/);
  for (const key of [writer, keyHolder('w'.repeat(90))]) {
    const anyone = await read(opened(opening({ key })));
    t.has(anyone, sound(2));
    t.ok(anyone.not_checked.includes(`Whose key signed the chain's opening: "${key.logVkey}".`), 'names the whole key');
  }
});

t.test('every fault of an opening is a genesis-mismatch', async (t) => {
  const changed = (from, to) => opened(opening({ change: (text) => text.replace(from, to) }));
  for (const [records, cause, openedBy] of [
    [opened(opening(), 'a'.repeat(128)), /neither all zeros nor/],
    [opened(undefined, hash('sha512', opening())), /neither all zeros nor/],
    [opened(opening({ signer: stranger })), /not signed by the key that it names/],
    [opened(opening().replace('1000', '1001')), /signature of "writer" is not valid/],
    [opened(opening().replaceAll('\n', '\r\n')), /CRLF/],
    [changed('acme', 'other'), /for the tenant "other"/],
    [changed('ach_1', 'ach_2'), /of the chain "ach_2"/],
    [changed('/v1', '/v2'), /does not start with/],
    [changed('1000', '01000'), /the time in the opening/],
    [changed(/$/, 'more\n'), /does not end after its key/],
    [opened(opening({ key: stranger })), /signed by another key/, writer.logVkey],
    [aatChain(2), /no opening signed by/, writer.logVkey],
    [opened(opening(), '0'.repeat(128)), /no opening signed by/, writer.logVkey],
  ]) {
    const report = await read(records, { tenant: 'acme', openedBy });
    t.has(report, badAt('genesis-mismatch', 1));
    t.match(report.detail, cause);
  }
  await t.rejects(read(nheChain(1), { openedBy: writer.logVkey }), { code: 'bad-argument' });
  await t.rejects(read(aatChain(1), { openedBy: writer.witnessVkey }), { code: 'malformed' });
});
