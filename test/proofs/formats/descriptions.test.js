import { createHash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import t from 'tap';
import { BUILT_IN_FORMATS } from '../../../dist/proofs/formats/built-in.js';
import { parseDescription } from '../../../dist/proofs/formats/description.js';
import { aatChain } from '../../support/chains.js';
import { builtIn, described, FOLDER, readAs, sampleLines, vector } from './reading.js';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const outcome = async (...parts) => (await readAs(...parts)).outcome;

t.test('each sample is read by its description, and an edit to it is caught', async (t) => {
  const samples = readdirSync(FOLDER).filter((name) => name.includes('.sample.'));
  t.equal(samples.length, 7);
  for (const name of samples) {
    const [format, text] = [parseDescription(vector(`${name.split('.')[0]}.json`)), vector(name)];
    const { outcome: whole, times } = await readAs(format, text);
    t.match(whole, /^[34] ok$/, name);
    t.match(times[1], /^2026-12-29T10:00:01(\.000)?Z$/);
    t.match(await outcome(format, text.replace(/10:00:01|1798538401/, '1')), /^(1 digest|2 link)-mismatch$/);
  }
});

t.test('json takes any records, whatever their layout', async (t) => {
  const heads = ['{"a":2,"b":12345678901234567891}', '{}'];
  for (const text of ['{"b":12345678901234567891,"a":2.0}\n{}\n', '[{"a":2,\n"b":12345678901234567891e0},{}]']) {
    t.hasStrict(await readAs(builtIn('json'), text), { heads, times: [undefined, undefined], outcome: '2 ok' });
  }
  t.equal(await outcome(builtIn('json'), '{}\n{"a":1e999,"b":'), '1 unfinished');
  t.equal(await outcome(builtIn('json'), ['{}', '{"a":1,"a":1}']), '1 schema');
});

for (const [name, chain, cut, swapped, unhashed] of [
  ['agent-receipts', 'refunds', '0 sequence-mismatch', '1 sequence-mismatch', 'proof'],
  ['ietf-aat', 's1', '0 genesis-mismatch', '1 link-mismatch', 'batch'],
]) {
  t.test(name, async (t) => {
    const [format, [a, b, c]] = [builtIn(name), sampleLines(name)];
    const recognising = (first) => BUILT_IN_FORMATS.filter((one) => one.recognises(first));
    t.same(recognising(JSON.parse(a)), [format]);
    t.same(recognising(aatChain(1)[0]), []);
    const whole = await readAs(format, { files: [[a], [b, c]] }, { chain: 'another name' });
    t.hasStrict(whole, { outcome: '3 ok', identity: { profile: name, chain }, lines: [1, 1, 2] });
    t.ok(unhashed in JSON.parse(whole.heads[0]), 'the head covers what the link leaves out');
    t.equal(await outcome(format, [b, c]), cut);
    t.equal(await outcome(format, [b, c], { recordsBefore: 1 }), '2 ok');
    t.equal(await outcome(format, [a, c, b]), swapped);
    t.equal(await outcome(format, [a, b.replace(chain, 'other')]), '1 chain-mismatch');
    t.equal(await outcome(format, [a, '{}']), '1 schema');
  });
}

t.test('a parent must name the record before', async (t) => {
  const [a, b] = sampleLines('ietf-aat');
  t.equal(await outcome(builtIn('ietf-aat'), [a, b.replace('"r0"', '"r9"')]), '1 link-mismatch');
  t.equal(await outcome(builtIn('ietf-aat'), [a.replace('_id": null', '_id": "r9"')]), '0 genesis-mismatch');
});

t.test('sequences and times', async (t) => {
  const format = described({ sequence: ['n.o'], first_sequence: 0, time: 't', time_unit: 'seconds' });
  const lines = ['{"n.o":"0","t":1.50}', '{"n.o":1.0,"t":"noon"}', '{"n.o":2,"t":1e20}', '{"n.o":7,"t":0}'];
  const { times, error } = await readAs(format, lines);
  t.same(times, ['1970-01-01T00:00:01.500Z', 'noon', '100000000000000000000']);
  t.has(error, { code: 'sequence-mismatch', found: 8, line: 4 });
  for (const line of ['{"n.o":0.5,"t":0}', '{"n.o":0}']) t.equal(await outcome(format, [line]), '0 schema');
});

t.test('a mistake shows the bytes that were hashed', async (t) => {
  const own = described({ hash: 'h', suffix: '\n' });
  t.match(
    (await readAs(own, ['{"a":"ë","h":"00"}'])).error.message,
    `it has "00", and the format gives "${sha256('{"a":"ë"}\n')}" from these 11 bytes: {"a":"\\xc3\\xab"}\\x0a`,
  );
  const long = await readAs(own, [`{"a":"${'x'.repeat(5000)}","h":"00"}`]);
  t.match(long.error.message, /5009 bytes: \{"a":"x{394}…x{397}"\}\\x0a$/);
  const linked = await readAs(described({ link: 'p', genesis: null }), ['{"a":1}', '{"p":"00"}']);
  t.match(linked.error, { code: 'link-mismatch', message: /these 7 bytes: \{"a":1\}$/ });
  const later = await readAs(own, [`{"h":"${sha256('{}\n')}"}`, '{"h":"00"}']);
  t.equal(later.error.message, 'its content does not match its "h"');
});

t.test('the digest ignores spacing, key order and a byte order mark', async (t) => {
  const digest = sha256('{"format":"anchorlog/format/v1","time":"at"}');
  const format = parseDescription('\ufeff{ "time": "at",\r\n"format": "anchorlog/format/v1" }');
  t.equal(Buffer.from(format.digest).toString('hex'), digest);
  t.equal(format.name, `f-${digest.slice(0, 12)}`);
});

t.test('a bad description is refused by the name of its field', async (t) => {
  for (const [fields, message] of [
    [{ format: 'other' }, /"format"/],
    [{ toString: 1 }, /unknown field "toString"/],
    [{ time: 'a..b' }, /"time" .* must be a path/],
    [{ link: 'p' }, /"link" .* needs "genesis"/],
    [{ fields: ['a'] }, /"fields" .* needs "link" or "hash"/],
    [{ hash: 'h', fields: ['a', 'a'] }, /"fields" .* different keys/],
    [{ hash: 'h', omit: [7] }, /"omit"/],
    [{ hash: 'h', serialiser: 'yaml' }, /"serialiser" .* one of rfc8785/],
    [{ hash: 'h', suffix: '{link}' }, /"suffix" .* needs "link"/],
    [{ hash: 'h', prefix: 'ë'.repeat(9000) }, /longer than 16384 bytes/],
  ]) {
    t.throws(() => described(fields), { code: 'malformed', message });
  }
  t.throws(() => parseDescription('1.0'), /not a JSON object/);
});
