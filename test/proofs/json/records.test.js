import t from 'tap';
import { readJsonRecords } from '../../../dist/proofs/json/records.js';
import { parseStrictJson } from '../../../dist/proofs/json/strict.js';
import { jsonLines } from '../../support/chains.js';

const RECORDS = [{ a: '}{"\\', b: [1, { c: null }] }, { '😀': 'é\n', '\uffff': -1.5e-7, d: true }, {}];

/** Hands out one buffer again and again, as a reader of files may. */
function* chunksOf(bytes, size) {
  const buffer = Buffer.alloc(size);
  for (let start = 0; start < bytes.length; start += size) yield buffer.subarray(0, bytes.copy(buffer, 0, start));
}

async function read(text, size = 65_536) {
  const result = { records: [], lines: [] };
  await readJsonRecords(chunksOf(Buffer.from(text), size), {
    onObject(record, line) {
      result.records.push(record);
      result.lines.push(line);
    },
    onUnfinished: (line) => (result.unfinished = line),
  }).catch(({ code, line, message }) => Object.assign(result, { code, line, message }));
  return result;
}

t.test('every layout gives the same records at any chunking', async (t) => {
  const plain = jsonLines(RECORDS);
  for (const [name, text, lines] of [
    ['JSON Lines', plain, [1, 2, 3]],
    ['no last newline', plain.trim(), [1, 2, 3]],
    ['a mark and CRLF', `\ufeff${plain.replaceAll('\n', '\r\n')}`, [1, 2, 3]],
    ['blank lines', plain.replaceAll('\n', '\n \t\n'), [1, 3, 5]],
    ['run together', plain.replaceAll('\n', ''), [1, 1, 1]],
    ['escapes', plain.replace('😀', '\\ud83d\\uDE00'), [1, 2, 3]],
    ['indented', RECORDS.map((record) => JSON.stringify(record, null, 2)).join('\n'), [1, 10, 15]],
    ['an array', JSON.stringify(RECORDS), [1, 1, 1]],
    ['an indented array', JSON.stringify(RECORDS, null, 2), [2, 11, 16]],
  ]) {
    const results = await Promise.all(Array.from(Buffer.from(text), (_, size) => read(text, size + 1)));
    t.same(
      [...new Set(results.map((result) => JSON.stringify(result)))],
      [JSON.stringify({ records: RECORDS, lines })],
      name,
    );
  }
  for (const empty of ['', '\n', '\ufeff', '[ ]']) t.strictSame(await read(empty), { records: [], lines: [] });
});

t.test('a record cut at any byte is unfinished at the end, and broken in the middle', async (t) => {
  const record = Buffer.from('{"a": "é😀\\ud83d\\ude00\\"", "ab": [-1.5e-7, true, null, {"c": 9007199254740993e-16}]}');
  for (let end = 1; end < record.length; end++) {
    const cut = Buffer.concat([Buffer.from('{}\n'), record.subarray(0, end)]);
    t.strictSame(await read(cut), { records: [{}], lines: [1], unfinished: 2 }, `last, at ${end}`);
    t.has(
      await read(Buffer.concat([cut, Buffer.from('\n{"x":1}\n{"x":2}\n')])),
      { code: 'schema', line: 2 },
      `middle, at ${end}`,
    );
  }
  t.has(await read('[{},\n{}'), { lines: [1, 2], unfinished: 2 });
});

t.test('what a hash could not see, or does not parse, fails as schema', async (t) => {
  for (const [text, message] of [
    ['{"a":1,"a":1}', /twice/],
    ['{"b":[{"a":1,"\\u0061":2}]}', /twice/],
    ['{"__proto__":1,"__proto__":2}', /twice/],
    ['{"a":"\\ud800"}', /lone surrogate/],
    ['{"\\udc00":1}', /lone surrogate/],
    ...['9007199254740993', '-9007199254740993', '1e-400'].map((value) => [`{"a":${value}}`, /rounded/]),
    ['{"a":1e999}', /too large/],
    ...['{"a":1,}', '{"a":01}', '{/**/}', "{'a':1}", '{"a":"\t"}', '{\u00a0}'].map((bad) => [bad, /not valid JSON/]),
    ...['null', '[{}]', ',{}', '}'].map((stray) => [stray, /was expected/]),
    [Buffer.from('{"a":"\xff"}', 'latin1'), /UTF-8/],
  ]) {
    t.match(
      await read(Buffer.concat([Buffer.from('{}\n'), Buffer.from(text)])),
      { code: 'schema', line: 2, message },
      String(text),
    );
  }
  for (const text of ['[{},]', '[{}{}]', '[{}]{}', '{"a":1,"a":1}']) t.has(await read(text), { code: 'schema' }, text);
  t.throws(() => parseStrictJson('9007199254740993', 'it'), /rounded/, 'a number that is the whole text');
  t.has(await read('{"a":{"a":9007199254740992},"b":{"a":100000000000000000000}}'), { lines: [1] });
});

t.test('limits', async (t) => {
  const sized = (length) => `{"a":"${'x'.repeat(length - 8)}"}`;
  const nested = (depth) => `{"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;
  t.same((await read(sized(2 ** 20) + nested(64))).lines, [1, 1]);
  for (const size of [1000, 2 ** 21])
    t.match(await read(sized(2 ** 20 + 1), size), { code: 'schema', message: /longer than/ });
  for (const depth of [65, 100_000]) t.match(await read(nested(depth)), { code: 'schema', message: /deeper than 64/ });
});

t.test('a file of another kind is unreadable', async (t) => {
  for (const [bytes, message] of [
    [Buffer.from('\ufeff{}', 'utf16le'), /UTF-16/],
    [Buffer.from('{"a":1}', 'utf16le'), /UTF-16/],
    [Buffer.of(0x1f, 0x8b, 8, 0), /gzip/],
    ['PK\x03\x04', /ZIP/],
    ['%PDF-1.7', /PDF/],
    ['\na,b\n', /line 2/],
  ]) {
    t.match(await read(bytes), { code: 'unreadable', message });
  }
});
