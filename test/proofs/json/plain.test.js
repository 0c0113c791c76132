import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { parsePlainJson } from '../../../dist/proofs/json/plain.js';
import { MAX_JSON_DEPTH, parseByToken, parseStrictJson } from '../../../dist/proofs/json/strict.js';
import { sized } from '../../runner/modes.js';
import { inputsFrom } from '../../parsers/inputs.js';
import { objectTexts, outcomeOf } from './texts.js';

const USUAL_RUNS = sized(t, 'most random inputs', { short: 800, full: 4000 });
const RUNS = { seed: 1, numRuns: Number(process.env.ANCHORLOG_PARSER_RUNS ?? USUAL_RUNS) };
const isPlain = (text) => parsePlainJson(text, MAX_JSON_DEPTH) !== undefined;

function compare(text) {
  const [quick, full] = [parseStrictJson, parseByToken].map((parse) => outcomeOf(() => parse(text, 'it')));
  assert.deepEqual(quick, full);
  return (
    full.message?.match(/twice|surrogate|too large|rounded|deeper|not valid/)[0] ?? (isPlain(text) ? 'plain' : 'rare')
  );
}

t.test('the shortcut changes no value and no error', async (t) => {
  const seen = new Set();
  const nested = fc
    .tuple(objectTexts(), fc.integer({ min: 60, max: 65 }))
    .map(([text, depth]) => '['.repeat(depth) + text + ']'.repeat(depth));
  const damaged = inputsFrom(fc.sample(objectTexts(), { seed: 1, numRuns: 50 }).map((text) => Buffer.from(text)));
  const texts = fc.oneof({ arbitrary: objectTexts(), weight: 4 }, nested, damaged.map(String));
  fc.assert(
    fc.property(texts, (text) => void seen.add(compare(text))),
    RUNS,
  );
  t.same([...seen].sort(), ['deeper', 'not valid', 'plain', 'rounded', 'surrogate', 'too large', 'twice']);
});

t.test('no way of writing a key hides its duplicate', async (t) => {
  for (const key of ['"a"', '"a" \t\r\n', '"\\\\"', '"\\""', '"\\\\\\\\"', '":"', '"\\":"', '""', '"__proto__"']) {
    for (const value of ['1', '"\\u003a"', '"\\":"', '{"b":1}']) {
      t.equal(compare(`{${key}:${value},${key}:${value}}`), 'twice', `${key}:${value}`);
    }
  }
});

t.test('ordinary texts take the shortcut', async (t) => {
  for (const text of ['{"at":"14:06:31"}', '{ "a" : [ { "b" : 1.5 } ] }', '{"a":"{\\"b\\": \\"é😀\\"}"}', '0', '""']) {
    t.equal(compare(text), 'plain', text);
  }
});
