import { spawnSync } from 'node:child_process';
import t from 'tap';
import { shellWord } from '../../../dist/proofs/shell-word.js';
import { aatChain, jsonLines } from '../../support/chains.js';
import { anchorRecords, chainOf, fileOf, refuses, verifyJson } from '../../support/cli.js';
import { ANCHORLOG, anchorlog, run, until } from '../../support/commands.js';
import { call, ORIGIN, policyText, startStack } from '../../support/servers.js';

const now = () => Math.floor(Date.now() / 1000);
const stack = await startStack(t);
const records = aatChain(8);
const anchored = records.slice(0, 6);
const started = now();
await anchorRecords(stack, anchored, '--every', 3);
const verify = (path, ...args) => anchorlog(['verify', path, '--chain', 'ach_1', ...args], { env: stack.env });

t.test('the JSON report', async (t) => {
  const report = await verifyJson(stack, anchored, 'ach_1');
  const root = (await call(`${stack.log.url}/checkpoint`)).text.split('\n')[2];
  t.hasStrict(report, { tenant: 'acme', chain: 'ach_1', profile: 'aat-ref-1', records: 6, covered: 6, as_of: null });
  t.same(report.checkpoint, { origin: ORIGIN, size: 2, root, cosigners: ['w'] });
  t.match(report.detail, /6 records are older than their chain's first anchor/, 'they claim the first of January');
  t.same([report.findings, report.late], [[], []], 'which is no fault in a trail that was adopted');
  t.ok(started <= report.first_witnessed && report.first_witnessed <= report.last_witnessed);
  t.ok(report.last_witnessed <= now());
  t.match(report.checked.join('\n'), /2 anchors up to record 6/);
  t.match(report.not_checked.join('\n'), /omitted before logging/);
});

t.test('the text report gives the verdict, the line, who vouched and what was not checked', async (t) => {
  const { code, stdout } = await verify(fileOf(`\n\n${jsonLines(anchored).replace('order/5', 'order/0')}`));
  t.equal(code, 1);
  t.match(stdout, /^failed: digest-mismatch\n/);
  t.match(stdout, /^Divergence +record 5, at line 7; records 1 to 3 match an anchor$/m);
  t.match(stdout, /^Checkpoint +example\.com\/log, size 2, .* cosigned by w$/m);
  t.match(stdout, /^Not checked\n {2}- Anything after record 5/m);
});

t.test('what no anchor covers is unconfirmed, unless it is allowed', async (t) => {
  const tail = { code: 3, verdict: 'unconfirmed', reason: 'unanchored-tail', covered: 6 };
  t.hasStrict(await verifyJson(stack, records, 'ach_1'), tail);
  t.hasStrict(await verifyJson(stack, records, 'ach_1', '--allow-tail', 1), tail);
  t.hasStrict(await verifyJson(stack, records, 'ach_1', '--allow-tail', 2), { code: 0, records: 8, covered: 6 });
  t.hasStrict(await verifyJson(stack, `${jsonLines(anchored)}{"chain`, 'ach_1'), tail);
  const never = { code: 3, reason: 'not-anchored' };
  t.hasStrict(await verifyJson(stack, chainOf('new', 2), 'new', '--allow-tail', 9), never);
  t.hasStrict(await verifyJson(stack, anchored, 'ach_1', '--tenant', 'other'), never);
  t.hasStrict(await verifyJson({}, anchored, 'ach_1'), { code: 3, reason: 'no-policy' });
});

t.test('"quorum none" needs --trust-log, and still finds a cut', async (t) => {
  const policy = ['--policy', fileOf(policyText(stack.log, []))];
  t.hasStrict(await verifyJson(stack, anchored, 'ach_1', ...policy), { code: 3, reason: 'no-witness' });
  t.hasStrict(await verifyJson(stack, anchored, 'ach_1', ...policy, '--trust-log'), { code: 0, verdict: 'verified' });
  t.hasStrict(await verifyJson(stack, records.slice(0, 3), 'ach_1', ...policy), { code: 1, reason: 'truncated' });
});

t.test('--as-of accepts an earlier export, and nothing shorter', async (t) => {
  const live = chainOf('live', 6);
  await anchorRecords(stack, live.slice(0, 4), '--every', 2);
  const exportedAt = now();
  await until(() => now() > exportedAt, 'the next second');
  await anchorRecords(stack, live);
  const asOf = ['--as-of', new Date(exportedAt * 1000).toISOString()];
  t.hasStrict(await verifyJson(stack, live.slice(0, 4), 'live'), { code: 1, reason: 'truncated' });
  t.hasStrict(await verifyJson(stack, live.slice(0, 4), 'live', ...asOf), { code: 0, as_of: exportedAt, covered: 4 });
  t.hasStrict(await verifyJson(stack, live.slice(0, 2), 'live', ...asOf), { code: 1, divergence: { anchored: 4 } });
});

t.test('a wrong call exits 2 and names the cause', async (t) => {
  const file = fileOf(anchored);
  refuses(t, await anchorlog(['verify', file], { env: stack.env }), /--tenant and --chain are required/);
  refuses(t, await verify(file, '--as-of', '01/02/2026'), /01\/02\/2026.*year first/);
  refuses(t, await verify(file, '--allow-tail', '-1'), /whole number/);
  refuses(t, await verify(file, '--log', 'audit.example.com'), /not an http/);
  refuses(t, await verify(`${file}.gone`), /file\.gone: no such file/);
  refuses(t, await verify(stack.folder), /is a folder/);
  refuses(t, await verify(fileOf('a,b\n1,2\n')), /JSON/);
});

t.test('control codes in a record never reach the terminal', async (t) => {
  const file = fileOf(chainOf('x\u001b[2J\u009b\u202e\r\nverified', 1));
  for (const args of [['verify'], ['verify', '--json'], ['verify', '--chain', 'other']]) {
    const { stdout, stderr } = await anchorlog([...args, file]);
    t.match(stdout, /\\u001b\[2J\\u009b\\u202e/);
    t.notMatch((stdout + stderr).replaceAll('\n', ''), /[\p{Cc}\p{Bidi_Control}]/u);
    t.notMatch(stdout, /^verified/m);
  }
});

const hasScript = /util-linux/.test(spawnSync('script', ['--version']).stdout);
t.test('a progress bar is for terminals only', { skip: !hasScript && "needs util-linux's script" }, async (t) => {
  const args = ['verify', fileOf(aatChain(90, { padding: 'x'.repeat(100_000) }))];
  const piped = await anchorlog(args);
  t.same([piped.code, piped.stderr], [3, '']);
  t.notMatch(piped.stdout, /% read/);
  const command = [process.execPath, ANCHORLOG, ...args].map(shellWord).join(' ');
  const onTerminal = await run('script', ['-qec', `stty cols 100; ${command}`, '/dev/null']);
  t.match(onTerminal.stdout, /% read[^]*unconfirmed: no-policy/);
});
