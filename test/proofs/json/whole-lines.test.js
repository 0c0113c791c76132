import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { recordParser } from '../../../dist/proofs/json/records.js';
import { MAX_RECORD_BYTES, ObjectSplitter } from '../../../dist/proofs/json/splitter.js';
import { sized } from '../../runner/modes.js';
import { objectTexts, outcomeOf } from './texts.js';

const USUAL_RUNS = sized(t, 'most random inputs', { short: 400, full: 2000 });
const RUNS = { seed: 1, numRuns: Number(process.env.ANCHORLOG_PARSER_RUNS ?? USUAL_RUNS) };
const BETWEEN = ['\r\n', '\r', '', ' \n', '\n\n', '\r\r\n', '\n\r', '\n\ufeff', '}\n', '"\n', '\n{', ',\n', '\n]'];

function read(bytes, sizes) {
  const events = [];
  const parser = recordParser({
    onObject: (...event) => events.push(event),
    onUnfinished: (line) => events.push(line),
  });
  const outcome = outcomeOf(() => {
    for (let [start, turn] = [0, 0]; start < bytes.length; turn++) {
      parser.push(bytes.subarray(start, (start += sizes[turn % sizes.length])));
    }
    parser.end();
  });
  return { events, ...outcome };
}

const record = fc.oneof(
  { arbitrary: objectTexts(['', '', ' ']), weight: 5 },
  objectTexts(['', '', '\r']),
  objectTexts(),
);
const lines = fc.array(fc.tuple(record, fc.oneof(fc.constant('\n'), fc.constantFrom(...BETWEEN))), { maxLength: 6 });
const files = fc.oneof(
  { arbitrary: lines.map((parts) => `{}\n${parts.flat().join('')}`), weight: 4 },
  fc
    .tuple(fc.array(record, { maxLength: 4 }), fc.constantFrom(',\n', '\n,', '\n'))
    .map(([items, comma]) => `[{},\n${items.join(comma)}\n]`),
);

t.test('taking a line whole changes no record, line number or error', async (t) => {
  const seen = new Set();
  const sizes = fc.array(fc.integer({ min: 1, max: 400 }), { minLength: 1 });
  const property = fc.property(files, sizes, fc.option(fc.nat(), { freq: 2 }), (text, sizes, spoilt) => {
    const bytes = Buffer.from(text);
    if (spoilt !== null) bytes[4 + (spoilt % 1000)] = 0xff;
    // A chunk of one byte never holds a line.
    const scanned = read(bytes, [1]);
    assert.deepEqual(read(bytes, sizes), scanned);
    assert.deepEqual(read(new Uint8Array(bytes), [bytes.length]), scanned);
    seen.add(scanned.code ?? 'read');
  });
  fc.assert(property, RUNS);
  t.same([...seen].sort(), ['read', 'schema']);
});

t.test('a whole line is held to the limit', async (t) => {
  for (const end of ['\n', '\r\n']) {
    const sized = (length) => read(Buffer.from(`{"a":"${'x'.repeat(length - 8)}"}${end}`), [2 * length]);
    t.equal(sized(MAX_RECORD_BYTES).events.length, 1);
    t.match(sized(MAX_RECORD_BYTES + 1), { code: 'schema', message: /longer than/ });
  }
});

t.test('a line is offered once, however many objects it has', async (t) => {
  const offered = [];
  const splitter = new ObjectSplitter((bytes) => void offered.push(String(bytes)));
  t.equal([...splitter.push(Buffer.from('{}{}{}\n{}\r\n{\n}\n'))].length, 5);
  t.same(offered, ['{}{}{}', '{}\r']);
});
