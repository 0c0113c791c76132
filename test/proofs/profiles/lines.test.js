import { createHash } from 'node:crypto';
import fc from 'fast-check';
import t from 'tap';
import { linesReader } from '../../../dist/proofs/profiles/lines.js';
import { lineHeads } from '../../support/chains.js';
import { needsVectors, vectorJson } from '../../support/outside-vectors.js';
import { hex, sha256 } from '../signing.js';
import { anchorsOf, failed, verifyAgainst, source, unconfirmed, VERIFIED } from '../verdict/servers.js';
import { filesOf, found, read } from './reading.js';

async function headsOf(chunks, demands = {}) {
  const heads = [];
  const ignore = () => {};
  const onRecord = (head) => heads.push(hex(head));
  await linesReader.read([chunks], { ...demands, onRecord, onFinding: ignore, onUnfinished: ignore });
  return heads;
}
const bytesOf = (...texts) => texts.map((text) => Buffer.from(text));

t.test("a second implementation's heads", needsVectors, async (t) => {
  const { text, heads } = vectorJson('formats.json').lines;
  t.same(await headsOf(bytesOf(text)), heads);
  t.same(lineHeads(text.split('\n').slice(0, -1)), heads, "the tests' own builder agrees");
});

t.test('any bytes give the same heads at any chunking, even from a buffer that is filled again', async (t) => {
  const piece = fc.array(fc.constantFrom('\r', '\n', 'a', '\xff', '\0'), { maxLength: 5 }).map((all) => all.join(''));
  function* refilled(pieces, buffer = Buffer.alloc(5)) {
    for (const text of pieces) yield buffer.subarray(0, buffer.write(text, 'latin1'));
  }
  const holds = fc.asyncProperty(fc.array(piece), fc.boolean(), async (pieces, wholeRecordsOnly) => {
    const lines = pieces.join('').split(/\r?\n/);
    if (lines.at(-1) === '' || wholeRecordsOnly) lines.pop();
    const expected = lineHeads(lines.map((line) => Buffer.from(line, 'latin1')));
    return String(await headsOf(refilled(pieces), { wholeRecordsOnly })) === String(expected);
  });
  await t.resolves(fc.assert(holds, { seed: 1, numRuns: 1000 }));
});

t.test("a CR at a chunk's edge is dropped only before an LF", async (t) => {
  t.same(
    await headsOf(bytesOf('a\r', '', '\nb\r', '\r', '\nc\r', 'd\n\r', '\ne\r')),
    lineHeads(['a', 'b\r', 'c\rd', '', 'e\r']),
  );
});

t.test('a huge line is not held in memory', async (t) => {
  const chunk = Buffer.alloc(256 * 1024, 'x');
  const digest = createHash('sha256');
  const before = process.memoryUsage().arrayBuffers;
  let growth = 0;
  function* file() {
    for (let count = 0; count < 128; count++) yield (digest.update(chunk), chunk);
    growth = process.memoryUsage().arrayBuffers - before;
    chunk.fill('y');
    yield Buffer.from('\r\n');
  }
  const heads = await headsOf(file());
  t.same(heads, [hex(sha256(sha256('anchorlog/lines/v1\n'), digest.digest()))]);
  t.ok(growth < 4 * 1024 * 1024, `${growth} bytes more for a line of 32 MiB`);
});

t.test('against its anchors', async (t) => {
  const records = lineHeads(['a', '', 'c', 'd']).map((hash) => ({ hash }));
  const sources = { a: source('a', anchorsOf([2, 4], { records, profile: 'lines' })) };
  const verify = (file) => verifyAgainst(file, sources);
  const report = await verify('a\n\nc\nd\n');
  t.has(report, { ...VERIFIED, profile: 'lines', covered: 4 });
  t.match(report.not_checked.join('\n'), /How soon the records were witnessed/);
  t.has(await verify('a\r\n\r\nc\nd\r\n'), VERIFIED);
  t.has(await verify(filesOf({ old: 'a\n\nc', empty: '', new: 'd\n' })), VERIFIED);
  t.has(await verify('a\n\nc\nd\ne'), unconfirmed('unanchored-tail'));
  t.has(await verify('a\n\nc\n'), failed('truncated', { divergence: { record: 4, after: 2 } }));
  t.has(await verify(''), failed('truncated', { records: 0 }));
  t.has(await verify('a\nc\nd\n'), failed('replaced', { divergence: { record: 2, after: 0 } }));
  const divergence = { record: 4, line: 2, file: 'new', after: 2 };
  t.has(await verify(filesOf({ old: 'a\n\n', new: 'c \nd\n' })), failed('replaced', { divergence }));

  const unclosed = await verify('a\n\nc\nd');
  t.has(unclosed, VERIFIED);
  t.same(found(unclosed), ['unfinished-record 4']);
  t.has(await verify('\ufeffa\n\nc\nd\n'), VERIFIED, 'an editor may add a byte order mark');
  t.has(await verify('a\n\ufeff\nc\nd\n'), failed('replaced'), 'but only at the start of a file');
});

t.test('when nobody is asked, the error points to the profile', async (t) => {
  for (const text of ['started\n', '{"level":30}\n']) {
    await t.rejects(verifyAgainst(text, {}, { policy: undefined }), {
      code: 'unreadable',
      message: /ask for "json", or for a plain log "lines"$/,
    });
    t.has(await verifyAgainst(text, {}), unconfirmed('no-answer'));
    t.has(await verifyAgainst(text, {}, { profile: 'lines' }), unconfirmed('no-answer'));
  }
  await t.rejects(verifyAgainst('%PDF-1.7', {}), { code: 'unreadable', message: /it is a PDF$/ });
});

t.test('a file that an editor saved as UTF-16 is named as such', async (t) => {
  for (const text of ['\ufeffab\n', 'ab\n']) {
    const { findings } = await read(Buffer.from(text, 'utf16le'), { profile: 'lines' });
    t.match(findings.at(-1), { code: 'not-plain-text', message: /UTF-16/ });
  }
});
