import assert from 'node:assert/strict';
import canonicalize from 'canonicalize';
import fc from 'fast-check';
import t from 'tap';
import { MispackedError } from '../../../dist/proofs/profiles/profile.js';
import { chooseReader } from '../../../dist/proofs/profiles/registry.js';
import { aatChain, nheChain } from '../../support/chains.js';
import { builtIn, described, readAs, sampleLines } from './reading.js';

const inArray = described({ records: 'a.b' });

t.test('the array is found in any document, in chunks of any size', async () => {
  const value = fc.jsonValue({ maxDepth: 3 });
  const records = fc.array(fc.record({ x: value }), { maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(records, value, value, fc.integer({ min: 1, max: 40 }), async (b, before, after, size) => {
      const text = JSON.stringify({ b: before, a: { before, b, after }, after: { b: [after] } }, null, size % 2);
      const { heads, outcome, outside } = await readAs(inArray, `\ufeff${text}`, { size });
      assert.equal(outcome, `${b.length} ok`);
      assert.deepEqual(
        heads,
        b.map((record) => canonicalize(record)),
      );
      assert.deepEqual(Object.keys(outside), ['b', 'a.before', 'a.after', 'after']);
    }),
    { seed: 1, numRuns: 200 },
  );
});

t.test('a wrapper may be larger than a record, and lines count from its start', async (t) => {
  const records = Array(3).fill(`{"x":"${']'.repeat(500_000)}"}`);
  const text = `{"note":"${'x'.repeat(2_000_000)}",\r\n"a":{"b":\r\n[${records.join(',\r\n')}]}}`;
  t.has(await readAs(inArray, text), { outcome: '3 ok', lines: [3, 4, 5] });
});

t.test('what lies outside is reported, and whether it could pass for records', async (t) => {
  const record = { who: 'a', what: 'b', total: 1 };
  const item = { _id: 'd', sort: [1], _source: record, fields: record, list: [{}] };
  const document = { took: 1, shards: { total: 1 }, copy: { record }, more: [[{}]], a: { b: [item] } };
  const { outside } = await readAs(described({ records: 'a.b', record: '_source' }), JSON.stringify(document));
  const suspect = Object.keys(outside).filter((path) => outside[path]);
  t.same(suspect, ['copy', 'more', 'a.b[].fields', 'a.b[].list']);
  t.equal(Object.keys(outside).length, 8);
  const many = Array.from({ length: 100 }, (_, index) => `{"r":{},"k${index}":1}`);
  const crowded = await readAs(described({ record: 'r' }), many);
  t.same([Object.keys(crowded.outside).length, crowded.outside['…']], [65, true]);
});

t.test('a broken or different wrapper', async (t) => {
  for (const [text, outcome] of [
    ['{"a":{"b":[{},{"x"', '1 unfinished'],
    ['{"a":{"b":[{}]}', '1 unfinished'],
    ['{"a":{"b":[{}],"\\u0062":[{}]}}', '1 schema'],
    ['{"a":{"b":[{}]},"a":1}', '1 schema'],
    ['{"a":{"b":[{}]}}{"a":{"b":[{}]}}', '1 schema'],
    ['{"a":{"b":[{}]},}', '1 schema'],
    ['{"a":{"b":[{}]},"c":tru}', '1 schema'],
    ['{"a":{"b":[{},7]}}', '1 schema'],
    ['{/*"a":{"b":[{}]}*/}', '0 unreadable'],
    [`{"c":${'['.repeat(64)}${']'.repeat(64)},"a":{"b":[{}]}}`, '0 unreadable'],
    [`{"${'k'.repeat(5000)}":1,"a":{"b":[{}]}}`, '0 unreadable'],
  ]) {
    t.equal((await readAs(inArray, text)).outcome, outcome, text.slice(0, 40));
  }
  for (const text of ['[{}]', '{"a":{"b":{}}}', '{"x":1}\n{"x":2}', '']) {
    t.match((await readAs(inArray, text)).error.message, 'no array at "a.b"');
  }
  t.equal((await readAs(described({ record: 'r' }), ['{"x":1}'])).outcome, '0 unreadable');
  t.equal((await readAs(described({ record: 'r' }), ['{"r":{}}', '{"r":1.0}'])).outcome, '1 schema');
});

const linesOf = (records) => records.map((record) => JSON.stringify(record));
for (const [name, format, lines] of [
  ['aat-ref-1', { reader: () => chooseReader('aat-ref-1') }, linesOf(aatChain(3))],
  ['an unnamed profile', { reader: () => chooseReader() }, linesOf(aatChain(3))],
  ['nhe-1', { reader: () => chooseReader('nhe-1') }, linesOf(nheChain(3))],
  ['agent-receipts', builtIn('agent-receipts'), sampleLines('agent-receipts')],
  ['ietf-aat', builtIn('ietf-aat'), sampleLines('ietf-aat')],
]) {
  const [a, b, c] = lines;
  t.test(`${name}: wrapped or reversed records get the cause and a remedy`, async (t) => {
    for (const [content, message] of [
      [`{"chain_id":"x","records":[${lines}]}`, /wrapped.*jq -c '\.records\[\]'$/],
      [`{"a":{"b":[${lines}]},"note":"${'x'.repeat(1_100_000)}"}`, /jq -c '\.a\.b\[\]'$/],
      [lines.map((line) => `{"_id":1,"_source":${line}}`), /jq -c '\._source'$/],
      [`[{"r":${a}}]`, /jq -c '\.\[\]\.r'$/],
      [`{"it's":[${lines}]}`, /take them out$/],
      [[c, b, a], /newest first.*tac/],
      [{ files: [[a], [c, b]] }, /newest first/],
    ]) {
      const { error } = await readAs(format, content);
      t.type(error, MispackedError);
      t.match(error.message, message);
    }
  });

  t.test(`${name}: changed records still fail`, async (t) => {
    const quoting = JSON.stringify({ quoted: JSON.parse(a), ...JSON.parse(b) });
    const edited = b.replace(/20\d\d-/, '1999-');
    for (const content of [[b, a, c], [b, c], [c], [c, a], [c, edited, a], [c, b, '{"a"}'], [quoting]]) {
      t.match((await readAs(format, content)).outcome, /^0 (schema|sequence-mismatch|genesis-mismatch)$/);
    }
  });
}
