import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { encodeCbor } from '../../dist/proofs/cbor.js';
import { parsePlainCbor } from '../../dist/proofs/plain-cbor.js';

const parse = (hex) => parsePlainCbor(Uint8Array.from(Buffer.from(hex, 'hex')), 'the file');

t.test('it reads what cbor-x writes', (t) => {
  const key = fc.oneof(fc.integer(), fc.string({ unit: 'grapheme' }));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(key, fc.constantFrom(null, true, false), fc.uint8Array()),
      fc.array(tie('value'), { maxLength: 4 }),
      fc.array(fc.tuple(key, tie('value')), { maxLength: 4 }).map((entries) => new Map(entries)),
    ),
  }));
  const roundTrip = (item) => deepStrictEqual(parsePlainCbor(Uint8Array.from(encodeCbor(item)), 'it'), item);
  t.doesNotThrow(() => fc.assert(fc.property(value, roundTrip), { seed: 1, numRuns: 300 }));
  t.end();
});

t.test('integers are exact, in any width', async (t) => {
  t.equal(parse('1b0000000000000001'), 1);
  t.equal(parse('1b001fffffffffffff'), 2 ** 53 - 1);
  t.equal(parse('1b0020000000000001'), 2n ** 53n + 1n);
  t.equal(parse('3bffffffffffffffff'), -(2n ** 64n));
});

t.test('everything else is refused by name', async (t) => {
  for (const [hex, message] of [
    ['', /cut short/],
    ['1901', /cut short/],
    ...['5b', '7b', '9b', 'bb'].map((head) => [`${head}ffffffffffffffff00`, /cut short/]),
    ['0000', /after its end/],
    ...['5f40ff', '7f60ff', '9fff', 'bfff', '1c'].map((hex) => [hex, /definite length/]),
    ...['c100', '81d81b80', 'f7', 'f814', 'f93c00', 'ff'].map((hex) => [hex, /tag, float or simple/]),
    ['61ff', /UTF-8/],
    ['a20100180100', /duplicate/],
    ['a2616100616100', /duplicate/],
    ['a14000', /map key/],
    [`a1790401${'61'.repeat(1025)}00`, /map key/],
    [`${'81'.repeat(17)}00`, /nested/],
    [`9a00400000${'00'.repeat(2 ** 22)}`, /items/],
  ]) {
    t.throws(() => parse(hex), { code: 'malformed', message }, hex.slice(0, 24));
  }
  t.same(parse(`${'81'.repeat(16)}00`).flat(16), [0]);
});
