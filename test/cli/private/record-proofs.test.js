import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly } from '../../runner/modes.js';
import { jsonLines } from '../../support/chains.js';
import { anchorRecords, chainOf, fileOf, refuses, reportOf } from '../../support/cli.js';
import { anchorlog, output, scratch } from '../../support/commands.js';
import { api, range } from '../../support/log-harness.js';
import { startStack } from '../../support/servers.js';

const stack = await startStack(t, { witnesses: [{ name: 'a' }, { name: 'b' }] });
const stranger = { env: { ANCHORLOG_POLICY: stack.policyFile } };
const get = (contents, chain, record, ...args) =>
  anchorlog(['proof', 'get', ...contents.map(fileOf), '--chain', chain, '--record', record, ...args], stack);
const prove = (...args) => output(get(...args));
const check = (proof) => reportOf(stranger, 'proof', 'verify', fileOf(proof));
const linesOf = (lines) => `${lines.join('\n')}\n`;

const LINES = range(21, (at) => `secret-${at + 1}-x`);
await anchorRecords(stack, linesOf(LINES), '--profile', 'lines', '--chain', 'app', '--every', 10);

t.test('a line is proven to one who has only the policy, and no other line is shown', async (t) => {
  for (const position of [1, 10, 11, 17, 21]) {
    const proof = await prove([linesOf(LINES)], 'app', position);
    t.same(proof.match(/secret-\d+-x/g), [LINES[position - 1]]);
    t.notMatch(proof, stack.tenantKey.slice(9));
    const report = await check(proof);
    t.has(report, { code: 0, chain: 'app', tenant: 'acme', position, record: LINES[position - 1] });
    t.type(report.witnessed, 'number');
  }
  const reversed = await prove([linesOf(LINES.slice(13)), linesOf(LINES.slice(0, 13))], 'app', 15);
  t.match(await anchorlog(['proof', 'verify', fileOf(reversed)], stranger), {
    code: 0,
    stdout: /^valid: record 15 of the chain "app"[^]*Witnessed +by 20[^]*secret-15-x/,
  });
  for (const [from, to] of [
    ['secret-15', 'secret-16'],
    ['"position": 15', '"position": 16'],
    ['"chain": "app"', '"chain": "other"'],
    [/(?<=took 20:)\d/, '0'],
  ]) {
    const forged = reversed.replace(from, to);
    t.not(forged, reversed);
    t.not((await anchorlog(['proof', 'verify', fileOf(forged)], stranger)).code, 0, String(from));
  }
});

t.test('no proof is made of what was not anchored', async (t) => {
  refuses(t, await get([linesOf(LINES.with(13, 'forged'))], 'app', 15), /replaced/, 1);
  refuses(t, await get([linesOf([...LINES, 'more'])], 'app', 22), /only 21 records/);
  refuses(
    t,
    await get([linesOf(LINES)], 'app', 3, '--tenant-key-file', fileOf(`alogkey1_${'0'.repeat(64)}`)),
    /is another/,
  );
});

t.test('a JSON record keeps its exact numbers, with a description too', async (t) => {
  const text = '[{"id": 12345678901234567890, "n": 2.0}, {"id": "other"}]';
  const format = ['--format', fileOf('{"format": "anchorlog/format/v1"}')];
  await anchorRecords(stack, text, '--profile', 'json', '--chain', 'rows');
  await anchorRecords(stack, text, ...format, '--chain', 'described');
  for (const proof of [await prove([text], 'rows', 1), await prove([text], 'described', 1, ...format)]) {
    t.notMatch(proof, 'other');
    t.has(await check(proof), { code: 0, record: { id: '12345678901234567890', n: 2 } });
    t.match(await anchorlog(['proof', 'verify', fileOf(proof.replace('67890', '67891'))], stranger), { code: 1 });
  }
});

t.test('in a plain chain, only a record that ends an anchor is proven', async (t) => {
  const records = chainOf('orders', 4);
  await anchorRecords(stack, records, '--every', 2);
  t.has(await check(await prove([jsonLines(records)], 'orders', 2)), { code: 0, record: records[1] });
  refuses(t, await get([jsonLines(records)], 'orders', 3), /only if an anchor ends at it; the next such is record 4/);

  const sha256 = (...parts) => hash('sha256', Buffer.concat(parts.map((part) => Buffer.from(part))), 'buffer');
  const head = ['a', 'b'].reduce((link, line) => sha256(link, sha256(line)), sha256('anchorlog/lines/v1\n'));
  await api(stack.log, stack.token).anchors({ chain: 'old', profile: 'lines', length: 2, head: head.toString('hex') });
  const proof = await prove(['a\nb\n'], 'old', 2);
  t.has(await check(proof), { code: 0, record: 'b' });
});

t.test('bytes that are not text, and a private hash chain', async (t) => {
  const bytes = Buffer.from('one\ncaf\xe9\n', 'latin1');
  await anchorRecords(stack, bytes, '--profile', 'lines', '--chain', 'bytes');
  t.has(await check(await prove([bytes], 'bytes', 2)), { code: 0, record: 'caf\ufffd' });
  const records = chainOf('quiet', 3);
  await anchorRecords(stack, records, '--private');
  t.has(await check(await prove([jsonLines(records)], 'quiet', 2)), { code: 0, record: records[1] });
});

t.test('at a million records a proof is a few kB', fullOnly, async (t) => {
  const [text, out] = [linesOf(range(1_000_000, String)), join(scratch(), 'proof')];
  await anchorRecords(stack, text, '--profile', 'lines', '--chain', 'long');
  await prove([text], 'long', 500_001, '--out', out);
  const proof = readFileSync(out);
  t.ok(proof.length < 5000, `${proof.length} bytes`);
  t.has(await check(proof), { code: 0, record: '500000' });
});

t.test('the mirrors give a proof when the log is off', async (t) => {
  await stack.log.stop();
  t.has(await check(await prove([linesOf(LINES)], 'app', 5)), { code: 0, record: LINES[4] });
});
