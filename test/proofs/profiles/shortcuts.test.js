import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import fc from 'fast-check';
import t from 'tap';
import { toHex } from '../../../dist/proofs/encoding.js';
import * as portableHash from '../../../dist/proofs/portable-hash.js';
import { ConductReview } from '../../../dist/proofs/report/conduct.js';
import { digestProblem, isHexOf } from '../../../dist/proofs/profiles/hex-digest.js';
import { nheRules } from '../../../dist/proofs/profiles/nhe.js';
import { parseInstant } from '../../../dist/proofs/time.js';
import * as nodeHash from '../../../dist/src/crypto/hash.js';
import { nheChain } from '../../support/chains.js';

const RUNS = { seed: 1, numRuns: 500 };

t.test('a digest matches its own hex, and no other character in any place', async (t) => {
  const digest = hash('sha512', 'any', 'buffer');
  const hex = digest.toString('hex');
  for (let place = 0; place < hex.length; place++) {
    for (let code = 0; code < 0x180; code++) {
      const text = hex.slice(0, place) + String.fromCharCode(code) + hex.slice(place + 1);
      assert.equal(isHexOf(text, digest), text === hex);
      assert.equal(digestProblem('hash', text, 128) === undefined, /^[0-9a-f]{128}$/.test(text));
    }
  }
  for (const text of ['', hex.slice(0, -2), `${hex}00`]) t.notOk(isHexOf(text, digest));
});

t.test('an nhe-1 digest is the same for text of any kind and length', async (t) => {
  const text = fc
    .tuple(fc.string({ unit: fc.constantFrom('a', 'é', '€', '😀', '\0') }), fc.nat(500))
    .map(([part, times]) => part.repeat(times));
  const property = fc.property(fc.record({ request_id: text, model: fc.option(text) }), (fields) => {
    const [entry] = nheChain(1, fields);
    return toHex(nheRules.digest(entry)) === entry.entry_hash;
  });
  t.doesNotThrow(() => fc.assert(property, RUNS));
});

t.test('a time is read the same, whatever was read before it', async (t) => {
  const unreal = ['2026-02-29', '2026-13-01', '24:00', '+25:00'];
  const parts = fc.tuple(
    fc.constantFrom('2024-02-29', '2026-12-31', '2026-02-29', '2026-13-01'),
    fc.constantFrom('23:59', '00:00', '24:00'),
    fc.constantFrom('00', '59', '60'),
    fc.constantFrom('', '.5', '.000000001'),
    fc.constantFrom('Z', '+05:30', '+25:00'),
  );
  const property = fc.property(parts, ([date, minute, second, fraction, zone]) => {
    const seconds = Date.parse(`${date}T${minute}:00${zone}`) / 1000 + Number(second);
    const exists = ![date, minute, zone].some((part) => unreal.includes(part));
    const expected = exists ? { seconds, fraction: Number(fraction) } : undefined;
    assert.deepEqual(parseInstant(`${date}T${minute}:${second}${fraction}${zone}`), expected);
  });
  t.doesNotThrow(() => fc.assert(property, { ...RUNS, numRuns: 2000 }));
});

t.test('the latest 10,000 approvals are remembered', async (t) => {
  const found = [];
  const conduct = new ConductReview(({ record }) => found.push(record));
  const approve = (id, parameters_digest) =>
    conduct.review({ approval: { approval_id: id, parameters_digest }, action: { parameters_digest } }, { record: id });
  for (let id = 1; id <= 35_000; id++) approve(id, 'first');
  for (const id of [35_000, 25_001, 25_000, 1]) approve(id, 'other');
  t.same(found, [35_000, 25_001]);
});

t.test('an approval fits an action just if their parameters are the same JSON', async (t) => {
  const long = 'x'.repeat(201);
  const values = ['a', '["a"]', ['a'], '7', 7, '[7]', '', long, `${long}y`, hash('sha256', `["${long}"]`, 'base64')];
  const fits = (approved, acted) => {
    let found = 0;
    const record = { approval: { parameters_digest: approved }, action: { parameters_digest: acted } };
    new ConductReview(() => found++).review(record, { record: 1 });
    return found === 0;
  };
  for (const one of values)
    t.strictSame(
      values.filter((other) => fits(one, other)),
      [one],
    );
});

t.test('a digest as text has the same bytes, with or without Node', async (t) => {
  const property = fc.property(fc.uint8Array({ maxLength: 300, size: 'max' }), (data) =>
    [nodeHash, portableHash].every(({ sha512Latin1 }) =>
      Buffer.from(sha512Latin1(data), 'latin1').equals(hash('sha512', data, 'buffer')),
    ),
  );
  t.doesNotThrow(() => fc.assert(property, RUNS));
});
