import assert from 'node:assert/strict';
import canonicalize from 'canonicalize';
import fc from 'fast-check';
import t from 'tap';
import { canonicalJson, canonicalWithout } from '../../../dist/proofs/json/canonical.js';
import { sized } from '../../runner/modes.js';
import { objectTexts, outcomeOf } from './texts.js';

const USUAL_RUNS = sized(t, 'most random inputs', { short: 400, full: 2000 });
const RUNS = { seed: 1, numRuns: Number(process.env.ANCHORLOG_PARSER_RUNS ?? USUAL_RUNS) };

function compare(value) {
  const expected = outcomeOf(() => canonicalize(value));
  for (const time of ['first', 'again'])
    assert.deepEqual(
      outcomeOf(() => canonicalJson(value)),
      expected,
      time,
    );
  return expected.message ?? 'written';
}

function outcomesFor(values) {
  const seen = new Set();
  fc.assert(
    fc.property(values, (value) => void seen.add(compare(value))),
    RUNS,
  );
  return [...seen].sort();
}

t.test('parsed JSON is written as the library writes it', async (t) => {
  t.same(outcomesFor(objectTexts().map((text) => JSON.parse(text))), [
    'Infinity is not allowed',
    'Lone surrogate is not allowed',
    'written',
  ]);
  t.same(outcomesFor(fc.jsonValue({ stringUnit: 'binary' })), ['written']);
});

t.test('so is every character, as a key and as a value', async (t) => {
  const units = Array.from({ length: 0x10000 }, (_, code) => String.fromCharCode(code));
  const tried = units.filter((unit, code) => unit.isWellFormed() || code % 0x400 === 0 || code % 0x400 === 0x3ff);
  t.equal(tried.filter((unit) => compare({ [unit]: unit }) !== 'written').length, 4, 'surrogates are refused');
});

t.test('layouts that are nearly alike are told apart', async (t) => {
  const keys = fc.shuffledSubarray(['a', 'b', 'a,b', 'ab', '', '2', '10', '__proto__', 'toJSON', 'x'.repeat(3000)]);
  const objects = keys.map((chosen) => Object.fromEntries(chosen.map((key, index) => [key, index])));
  t.same(outcomesFor(objects), ['written']);
});

t.test('an object is written without some keys, and then whole with new values for them', async (t) => {
  const keys = fc.shuffledSubarray(['', 'a', 'b', 'c', '"', '2', '10', '__proto__', 'é']);
  const values = fc.array(fc.option(fc.jsonValue(), { nil: undefined, freq: 5 }), { minLength: 9, maxLength: 9 });
  const holds = fc.property(keys, keys, values, values, (present, omitted, before, after) => {
    const object = Object.fromEntries(present.map((key, slot) => [key, before[slot]]));
    const { text, whole } = canonicalWithout(object, omitted);
    assert.equal(
      text,
      canonicalize(Object.fromEntries(Object.entries(object).filter(([key]) => !omitted.includes(key)))),
    );
    for (const [slot, key] of omitted.entries()) if (present.includes(key)) object[key] = after[slot];
    assert.equal(whole(), canonicalize(object));
  });
  t.doesNotThrow(() => fc.assert(holds, RUNS));
  for (const object of [{ '\ud800': 1 }, { a: '\ud800' }, { a: Infinity }]) {
    t.same(
      outcomeOf(() => canonicalWithout(object, [])).message,
      outcomeOf(() => canonicalize(object)).message ?? 'a refusal',
    );
  }
});

t.test('what is not JSON data fares as with the library', async (t) => {
  const kinds = ['BigInt', 'BoxedValues', 'Date', 'Map', 'NullPrototype', 'SparseArray', 'TypedArray'];
  const anything = fc.anything(Object.fromEntries(kinds.map((kind) => [`with${kind}`, true])));
  t.ok(outcomesFor(anything).includes('written'));
  for (const number of [NaN, -Infinity]) t.match(compare({ a: [number] }), /not allowed/);

  const deep = JSON.parse(`${'[{"b":1,"a":'.repeat(50)}0${'}]'.repeat(50)}`);
  for (const odd of [
    undefined,
    Symbol('s'),
    () => 1,
    { toJSON: () => undefined },
    { toJSON: () => ({ b: 1, a: 2 }) },
    deep,
  ]) {
    t.equal(compare(odd), 'written');
    t.equal(compare({ a: odd, b: [odd, odd], c: odd }), 'written');
  }
  const loop = { a: [] };
  loop.a.push(loop, loop);
  t.match(compare(loop), /Circular/);
});
