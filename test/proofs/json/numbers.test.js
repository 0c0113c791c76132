import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { isFaithfulNumber } from '../../../dist/proofs/json/numbers.js';
import { readInOnePass } from '../../../dist/proofs/json/one-pass.js';
import { parsePlainJson } from '../../../dist/proofs/json/plain.js';
import { MAX_JSON_DEPTH, parseByToken, parseStrictJson } from '../../../dist/proofs/json/strict.js';
import { verifyOffline } from '../../../dist/proofs/verify.js';
import { sized } from '../../runner/modes.js';
import { aatChain, jsonLines } from '../../support/chains.js';
import { outcomeOf } from './texts.js';

const USUAL_RUNS = sized(t, 'most random inputs', { short: 800, full: 4000 });
const RUNS = { seed: 1, numRuns: Number(process.env.ANCHORLOG_PARSER_RUNS ?? USUAL_RUNS) };

/** Whether the literal is read, on which every parser must agree. */
function isRead(literal) {
  const text = `{"a":[${literal}]}`;
  const expected = isFaithfulNumber(literal);
  for (const parse of [parseByToken, parseStrictJson]) {
    assert.match(outcomeOf(() => parse(text, 'it')).message ?? 'read', expected ? /^read$/ : /send it as a string$/);
  }
  assert.equal(parsePlainJson(text, MAX_JSON_DEPTH) !== undefined, expected);
  if (text.length < 60_000) assert.equal(readInOnePass(Buffer.from(text), []) !== undefined, expected);
  return expected;
}

// The oracle shares no method with the rule: it writes numbers out in full, and rounds them as text.
const PLACES = 2500;

function inFull(literal) {
  const [mantissa, exponent = 0] = literal.replace(/^-/, '').split(/e/i);
  const places = (mantissa.split('.')[1] ?? '').length - Number(exponent);
  return { full: BigInt(mantissa.replace('.', '') + '0'.repeat(PLACES - places)), places };
}

/** The double, cut after this many places and rounded: two results at a tie. */
function roundings(value, places) {
  let [whole, halvings] = [Math.abs(value), 0];
  for (; !Number.isInteger(whole); halvings++) whole *= 2;
  const full = `${BigInt(whole) * 5n ** BigInt(halvings)}${'0'.repeat(PLACES - halvings)}`.padStart(2 * PLACES, '0');
  const [kept, rest] = [BigInt(full.slice(0, PLACES + places)), full.slice(PLACES + places)];
  return /^50*$/.test(rest) ? [kept, kept + 1n] : [rest[0] < '5' ? kept : kept + 1n];
}

function oracle(literal) {
  const value = Number(literal);
  if (!Number.isFinite(value)) return 'infinite';
  const { full, places } = inFull(literal);
  if (full === inFull(JSON.stringify(value)).full) return 'equal';
  if (Math.abs(value) > 2 ** 53) return 'large';
  return roundings(value, places).includes(full / 10n ** BigInt(PLACES - places)) ? 'rounded' : 'other';
}

t.test('every parser agrees with an oracle', async (t) => {
  const doubles = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.tuple(fc.maxSafeInteger(), fc.nat(60)).map(([whole, shift]) => whole / 2 ** shift),
    fc.tuple(fc.integer(), fc.nat(9)).map(([whole, places]) => whole / 10 ** places),
    fc.integer({ min: -20, max: 20 }).map((step) => 2 ** 53 + step),
  );
  const counts = fc.oneof(fc.integer({ min: 14, max: 19 }), fc.nat(40), fc.nat(800));
  const printed = fc.tuple(doubles, counts, fc.constantFrom(0n, 0n, 1n, -1n)).map(([value, count, nudge]) => {
    const places = count - Number(value.toExponential().split('e')[1]);
    const digits = roundings(value, places).at(-1) + nudge;
    return `${value < 0 ? '-' : ''}${digits < 0n ? 1n : digits}e${-places}`;
  });
  const literals = fc.oneof(
    { arbitrary: printed, weight: 3 },
    fc.tuple(doubles, fc.integer({ min: 1, max: 25 })).map(([value, digits]) => value.toPrecision(digits)),
    fc.stringMatching(/^-?(0|[1-9]\d{0,18})(\.\d{1,18}0{0,3})?([eE][+-]?[0-3]?\d{1,2})?$/),
  );
  const seen = new Set();
  const property = fc.property(literals, (literal) => {
    seen.add(oracle(literal));
    assert.equal(isRead(literal), ['equal', 'rounded'].includes(oracle(literal)));
  });
  fc.assert(property, RUNS);
  t.same([...seen].sort(), ['equal', 'infinite', 'large', 'other', 'rounded']);
});

t.test('spellings, and what other languages print', async (t) => {
  for (const literal of [
    ...['-0', '-0.0', '1.0', '1e2', '1E+2', '0.10', '100e-2', '1234567890123456800.0', `1${'0'.repeat(21)}`],
    ...['1e-07', '1e+16', '1.2345678901234568e+17', '5e-324', '4.9E-324', '1.7976931348623157e+308'],
    ...['0.10000000000000001', '0.29999999999999999', '4.9406564584124654e-324', '9007199254740992'],
    // The double ends in .25, which is a tie.
    ...['1125899906842624.2', '1125899906842624.3'],
  ]) {
    t.ok(isRead(literal), literal);
  }
  for (const literal of [
    ...['1.500000000000000099', '0.30000000000000001', '0.299999999999999990', '3e-324', '12345678901234567.89'],
    ...['9007199254740993', '9007199254740993.0', '9.007199254740993e15', '1234567890123456700.0'],
    ...['1152921504606846976', '9.9999999999999992e+22'],
  ]) {
    t.notOk(isRead(literal), literal);
  }
});

t.test('huge literals and exponents', async (t) => {
  const [zeros, nines] = ['0', '9'].map((digit) => digit.repeat(100_000));
  const smallest = `${5n ** 1074n}`;
  const read = ['0e999999999', `0e-${nines}`, `1.${zeros}`, `0.${zeros}1e100001`, `${smallest}${zeros}e-101074`];
  const refused = ['1e-400', '1e999999999', '1e-999999999', `1e-${nines}`, nines, `0.${nines}`, `1.${zeros}1`];
  for (const literal of read) t.ok(isRead(literal), literal.slice(0, 20));
  for (const literal of [...refused, `0.29999999999999999${zeros}`]) t.notOk(isRead(literal), literal.slice(0, 20));
});

t.test('an edited number fails its chain, in any record and any layout', async (t) => {
  const sample = (name) => readFileSync(new URL(`numbers/${name}.jsonl`, import.meta.url));
  const reasonOf = async (text) => (await verifyOffline([Buffer.from(text)], {})).reason;
  for (const name of ['anchored', 'printf']) t.equal(await reasonOf(sample(name)), 'no-policy', name);
  for (const name of ['edited-account', 'edited-rate']) t.equal(await reasonOf(sample(name)), 'schema', name);

  const records = aatChain(3, { rate: 0.3 });
  for (const text of [jsonLines(records), JSON.stringify(records, null, 2)]) {
    const withLast = (literal) => text.replace(/0\.3\b(?![^]*"rate")/, literal);
    t.equal(await reasonOf(withLast('0.29999999999999999')), 'no-policy');
    t.equal(await reasonOf(withLast('0.30000000000000001')), 'schema');
  }
});
