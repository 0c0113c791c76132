import assert from 'node:assert/strict';
import canonicalize from 'canonicalize';
import fc from 'fast-check';
import t from 'tap';
import { parseUtf8 } from '../../../dist/proofs/encoding.js';
import { MAX_ONE_PASS_BYTES, readInOnePass } from '../../../dist/proofs/json/one-pass.js';
import { parseCheckedLine } from '../../../dist/proofs/json/records.js';
import { parseByToken } from '../../../dist/proofs/json/strict.js';
import { aatDigest, aatRules } from '../../../dist/proofs/profiles/aat.js';
import { verifyOffline } from '../../../dist/proofs/verify.js';
import { sized } from '../../runner/modes.js';
import { inputsFrom } from '../../parsers/inputs.js';
import { aatChain, jsonLines } from '../../support/chains.js';
import { objectTexts } from './texts.js';

const USUAL_RUNS = sized(t, 'most random inputs', { short: 600, full: 3000 });
const RUNS = { seed: 1, numRuns: Number(process.env.ANCHORLOG_PARSER_RUNS ?? USUAL_RUNS) };
const parseSlowly = (bytes) => parseByToken(parseUtf8(bytes, 'it'), 'it');

/** Whether it is taken. If so, the slow way must take it too, and give the same. */
function isTaken(input) {
  const bytes = Buffer.from(input);
  const read = readInOnePass(bytes, [Buffer.from('"hash"')]);
  if (!read || !parseCheckedLine(bytes)) return false;
  const record = parseSlowly(bytes);
  assert.deepEqual(parseCheckedLine(bytes), record);
  assert.equal(read.omitted[0] && String(Buffer.from(read.omitted[0])), canonicalize(record.hash));
  assert.deepEqual(Buffer.from(read.canonical), Buffer.from(canonicalize({ ...record, hash: undefined })));
  return true;
}

function shareTaken(inputs, check = isTaken) {
  let taken = 0;
  fc.assert(
    fc.property(inputs, (input) => void (taken += check(input))),
    RUNS,
  );
  return taken / RUNS.numRuns;
}

t.test('what one pass takes, strict parsing takes, with the same canonical form', async (t) => {
  t.ok(shareTaken(objectTexts()) > 0.2, 'any keys');

  const key = fc.oneof(
    fc.constantFrom('hash', 'has', 'hashes', '__proto__', 'toJSON', '9', '10'),
    fc.string({ unit: fc.constantFrom(...' !#a\x7f'), maxLength: 3 }),
  );
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.string({ unit: 'binary' }),
      fc.string({ unit: 'binary-ascii' }),
      fc.double({ min: -1e15, max: 1e15 }),
      fc.maxSafeInteger(),
      fc.array(tie('value'), { maxLength: 3 }),
      tie('object'),
    ),
    object: fc.dictionary(key, tie('value'), { maxKeys: 6 }),
  }));
  const written = fc.tuple(object, fc.nat(1)).map(([value, indent]) => JSON.stringify(value, null, indent));
  t.equal(shareTaken(written), 1, 'ordinary keys');

  const samples = fc.sample(written, { seed: 1, numRuns: 50 }).map((text) => Buffer.from(text));
  t.ok(shareTaken(inputsFrom(samples)) > 0.01, 'damaged');
});

t.test('every spelling of a character or a number', async (t) => {
  for (let code = 0; code < 0x100; code++) {
    assert.ok(isTaken(`{"a":"\\u${code.toString(16).padStart(4, '0')}"}`));
    const character = String.fromCharCode(code);
    assert.equal(isTaken(`{"a":"\\${character}"}`), '"\\/bfnrt'.includes(character));
  }
  for (const number of ['-0', '0.0', '1.50', '1E3', '1e-7', '0e-999', '0.10000000000000001', '9007199254740991']) {
    t.ok(isTaken(`{"a":${number}}`), number);
  }
});

t.test('what strict JSON refuses is not taken, even in a member that is left out', async (t) => {
  const nested = (open, close, depth) => `${open.repeat(depth)}0${close.repeat(depth)}`;
  const deep = (depth) => [nested('[', ']', depth - 1), nested('{"a":', '}', depth - 1)];
  const bad = [
    '"\\ud800"',
    '9007199254740993',
    '1e999',
    '01',
    '[1,]',
    '[1 2]',
    '{"a":1,"b":1,"a":1}',
    '{"a":1,"\\u0061":1}',
    '1,"hash":1,"a":1',
    '1}{"b":1',
    ...deep(65),
  ];
  for (const key of ['a', 'hash']) {
    for (const value of bad) t.notOk(isTaken(`{"${key}":${value}}`), value.slice(0, 30));
    for (const value of deep(64)) t.ok(isTaken(`{"${key}":${value}}`));
  }
});

t.test('nothing is lost at the end of the buffer, even if the text grows', async (t) => {
  const seen = new Set();
  for (let length = MAX_ONE_PASS_BYTES - 60; length < MAX_ONE_PASS_BYTES; length++) {
    const long = `"${'x'.repeat(length)}"`;
    for (const last of ['1', '1e15', '[[1e15]]', '{"d":1e15,"c":{}}', '"\\u00e9"']) {
      seen.add(isTaken(`{"b":${long},"a":${last}}`)).add(isTaken(`{"z":${last},"a":${long}}`));
    }
  }
  t.same([...seen], [true, false]);
});

t.test('an aat-ref-1 line gets the digest of its record', async (t) => {
  const records = aatChain(3, { note: 'é😀\n', inner: { hash: 1, previous_hash: 2.5 } });
  records.push({ ...records[0], previous_hash: 'é'.repeat(64) });
  const links = ['é'.repeat(128), `${'0'.repeat(127)}é`, '0'.repeat(127), '0'.repeat(129), 7];
  links.push(`${'0'.repeat(126)}\n`, ['0'.repeat(126)], undefined);
  const samples = [...records, ...links.map((previous_hash) => ({ ...records[0], previous_hash }))].map((record) =>
    Buffer.from(JSON.stringify(record)),
  );
  const isDigested = (bytes) => {
    const digest = aatRules.digestLine(bytes);
    if (digest === undefined || !parseCheckedLine(bytes)) return false;
    assert.deepEqual(Buffer.from(digest, 'latin1'), Buffer.from(aatDigest(parseSlowly(bytes))));
    return true;
  };
  t.same(samples.map(isDigested), [...records.map(() => true), ...links.map(() => false)]);
  t.ok(shareTaken(inputsFrom(samples), isDigested) > 0.01);
});

t.test('a damaged chain gets the same report in whole lines as in pieces', async (t) => {
  const [first, ...rest] = aatChain(3).map((record) => jsonLines([record]));
  const inUppercase = (field) => rest.join('').replace(new RegExp(`(?<="${field}":")\\w+`), (hex) => hex.toUpperCase());
  const samples = [rest.join(''), rest[1], inUppercase('hash'), inUppercase('previous_hash')].map((text) =>
    Buffer.from(text),
  );
  t.capture(Date, 'now', () => 0);
  const reasons = new Set();
  const property = fc.asyncProperty(
    fc.oneof(fc.constantFrom(...samples), { arbitrary: inputsFrom(samples.slice(0, 1)), weight: 9 }),
    async (tail) => {
      const bytes = Buffer.concat([Buffer.from(first), tail]);
      const pieces = Array.from({ length: Math.ceil(bytes.length / 100) }, (_, index) =>
        bytes.subarray(100 * index, 100 * index + 100),
      );
      const verify = (chunks) => verifyOffline({ name: 'chain', bytes: chunks, stored: () => chunks }, {});
      const report = await verify([bytes]);
      assert.deepEqual(report, await verify(pieces));
      reasons.add(report.reason);
    },
  );
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 3 });
  for (const reason of ['no-policy', 'schema', 'sequence-mismatch', 'link-mismatch', 'digest-mismatch'])
    t.ok(reasons.has(reason), reason);
});
