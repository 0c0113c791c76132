import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import canonicalize from 'canonicalize';
import fc from 'fast-check';
import t from 'tap';
import { exactCanonicalJson, parseExactByToken, parseExactJson } from '../../../dist/proofs/json/exact.js';
import { objectTexts, outcomeOf } from './texts.js';

const RUNS = { seed: 1, numRuns: 800 };
const parse = (text) => parseExactJson(text, 'it');
const canonical = (text) => exactCanonicalJson(parse(text));

t.test('a number keeps its exact value, however it is spelled', async (t) => {
  const spellings = [
    ['1', '1.0', '1e0', '10E-1', '0.01e+2'],
    ['0', '-0', '-0.00', '0e999999999'],
    ['12345678901234567890', '1.234567890123456789e19'],
    ['0.29999999999999999'],
    ['-9007199254740993', '-9007199254740993.0'],
    ['100000000000000000001'],
    ['1.000000000000000000001e+21', '1000000000000000000001'],
    ['0.000001', '1e-6'],
    ['1e-7', '0.00000010'],
    ['1e+999999999', '1e999999999'],
    ['1.5e-99999999999999999998', '15e-99999999999999999999'],
  ];
  for (const [form, ...others] of spellings) {
    for (const literal of [form, ...others]) t.equal(canonical(`[${literal}]`), `[${form}]`, literal);
  }
  t.equal(parse(' 2.50 ').literal, '2.50');
  t.equal(canonical('{"__proto__":2.0,"a":"[2.0]\\"2.0"}'), '{"__proto__":2,"a":"[2.0]\\"2.0"}');
});

t.test('doubles and ordinary values give RFC 8785', async () => {
  const double = fc.double({ noNaN: true, noDefaultInfinity: true });
  fc.assert(
    fc.property(double, fc.jsonValue(), (number, value) => {
      assert.equal(canonical(number.toExponential().toUpperCase()), canonicalize(number));
      assert.equal(canonical(JSON.stringify(value, null, 1)), canonicalize(value));
    }),
    RUNS,
  );
});

t.test('the fast path changes no value, spelling or error', async (t) => {
  const seen = new Set();
  fc.assert(
    fc.property(objectTexts(), (text) => {
      const [fast, slow] = [parseExactJson, parseExactByToken].map((read) => outcomeOf(() => read(text, 'it')));
      assert.deepEqual(fast, slow);
      seen.add(
        slow.message?.match(/twice|surrogate/)[0] ?? inspect(slow.value, { depth: null }).includes('ExactNumber'),
      );
    }),
    RUNS,
  );
  t.same([...seen].sort(), [false, 'surrogate', true, 'twice']);
});

t.test('what is not strict JSON is refused', async (t) => {
  t.throws(() => parse('["\\udc001.0", 2.0]'), { code: 'malformed', message: /lone surrogate/ });
  t.throws(() => parse(`${'['.repeat(65)}2.0${']'.repeat(65)}`), { code: 'malformed', message: /deeper/ });
  for (const text of ['[01]', '[1.]', '[1e]', '[NaN]']) t.throws(() => parse(text), { code: 'malformed' }, text);
});
