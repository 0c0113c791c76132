// A report on one chain states only what is known, and its advice works.
import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { newKey, newPath, signRecords } from '../../support/authors.js';
import { jsonLines, linkAat } from '../../support/chains.js';
import { anchorRecords, chainOf, fileOf, folderOf, pasted, reportOf, verifyJson } from '../../support/cli.js';
import { chainAt, DAY, HOUR, MINUTE, shiftedClock, timeText } from '../../support/clocks.js';
import { anchorlog, output, ROOT } from '../../support/commands.js';
import { call, startStack } from '../../support/servers.js';

const [logClock, clock] = [shiftedClock(-HOUR - 5 * MINUTE), shiftedClock(-HOUR)];
const stack = await startStack(t, { clock: logClock, witnesses: [{ clock }] });
const run = (...args) => anchorlog(args, { env: stack.env });
const findingsOf = ({ findings }) => findings.map(({ code, record }) => `${code} ${record}`);

// The log's clock is five minutes slow, so by its own word the second anchor came before the time in between.
const long = chainOf('long', 8000);
await anchorRecords(stack, long.slice(0, 6000), '--every', 1000);
const between = clock.now() + MINUTE;
clock.shiftTo(-HOUR + 3 * MINUTE);
logClock.shiftTo(-HOUR - 2 * MINUTE);
await anchorRecords(stack, long, '--every', 1000);
clock.shiftTo(0);
logClock.shiftTo(-5 * MINUTE);
const asOf = ['--as-of', timeText(between)];

t.test('--as-of tells the records that were witnessed by then from the later ones', async (t) => {
  const report = await verifyJson(stack, long, 'long', ...asOf);
  t.hasStrict(report, { code: 0, covered: 8000, covered_as_of: 6000, anchored: 8000, as_of: between });
  t.match(report.detail, `6,000 were witnessed by ${timeText(between)}, and 2,000 later.`);
});

t.test("the log's slow clock dates nothing", async (t) => {
  const report = await verifyJson(stack, long.slice(0, 6000), 'long', ...asOf);
  t.hasStrict(report, { code: 0, verdict: 'verified', covered_as_of: 6000, anchored: 8000 });
  t.same(report.silent, []);
  const logAlone = ['--policy', fileOf(`log ${stack.log.vkey} ${stack.log.url}\nquorum none\n`), '--trust-log'];
  const trusting = await verifyJson(stack, long.slice(0, 6000), 'long', ...asOf, ...logAlone);
  t.hasStrict(trusting, { code: 1, reason: 'truncated' }, 'unless the auditor trusts it');
});

t.test('an earlier export is told the time up to which it is whole', async (t) => {
  const report = await verifyJson(stack, long.slice(0, 6000), 'long');
  t.hasStrict(report, { code: 1, reason: 'truncated' });
  t.equal(report.advice[0], 'Ask for the records up to 8,000.');
  t.hasStrict(await verifyJson(stack, long.slice(0, 6000), 'long', ...pasted(report.advice, /(--as-of \S+Z)/)), {
    code: 0,
  });
});

t.test('an export that ends between two anchors is told how far to go', async (t) => {
  const report = await verifyJson(stack, long.slice(0, 6400), 'long', ...asOf);
  t.hasStrict(report, { code: 3, reason: 'unanchored-tail', covered: 6000 });
  t.match(report.advice[0], /^Ask for the records up to 7,000,/);
  t.notMatch(report.advice.join(), /to anchor/);
  const end = Number(pasted(report.advice, /records up to ([\d,]+\d)/)[0].replace(',', ''));
  t.hasStrict(await verifyJson(stack, long.slice(0, end), 'long', ...asOf), { code: 0, covered: 7000 });
  const allowance = pasted(report.advice, /add (--allow-tail \d+)/);
  t.hasStrict(await verifyJson(stack, long.slice(0, 6400), 'long', ...asOf, ...allowance), { code: 0, covered: 6000 });
});

const twelve = chainOf('twelve', 12);
await anchorRecords(stack, twelve, '--every', 4);

t.test('a record that was deleted, with the rest rebuilt, is not taken for the last', async (t) => {
  const rebuilt = linkAat(twelve.toSpliced(8, 1).map((record, at) => ({ ...record, sequence: at + 1 })));
  const { code, stdout } = await run('verify', fileOf(rebuilt), '--chain', 'twelve');
  t.equal(code, 1);
  t.match(stdout, /^failed: truncated\n.*Records 1 to 8 match the anchors, and 1 record is gone after that\./);
  t.match(stdout, /^Divergence +somewhere in records 9 to 12;/m);
  t.notMatch(stdout, /record 12 is missing|cut after/i);
});

t.test('a saved report names the files, their hashes, the keys and the time of checking', async (t) => {
  const files = { 'old.jsonl.gz': gzipSync(jsonLines(twelve.slice(0, 8))), 'new.jsonl': jsonLines(twelve.slice(8)) };
  const where = { env: stack.env, cwd: folderOf(files) };
  const inputs = Object.entries(files).map(([file, it]) => ({ file, bytes: it.length, sha256: hash('sha256', it) }));
  const byName = (a, b) => a.file.localeCompare(b.file);
  for (const args of [
    ['verify', ...Object.keys(files), '--chain', 'twelve'],
    ['audit', '.'],
  ]) {
    const started = clock.now();
    const [report, { stdout }] = await Promise.all([reportOf(where, ...args), anchorlog(args, where)]);
    t.same(report.inputs.toSorted(byName), inputs.toSorted(byName), args[0]);
    t.same(report.keys, { log: [stack.log.vkey], witnesses: { w: stack.witness.vkey }, quorum: '1 of (w)' });
    const printed = Date.parse(/^Checked at (\S+Z)/m.exec(stdout)[1]) / 1000;
    for (const time of [report.checked_at, printed]) t.ok(started <= time && time <= clock.now());
    for (const { file, sha256 } of inputs) t.match(stdout, `${sha256}  ${file}\n`);
    t.match(stdout, `log ${stack.log.vkey}\n  - witness w ${stack.witness.vkey}\n`);
  }
});

t.test('--max-age does not age the answers that mirrors make for the check', async (t) => {
  for (const args of [
    ['verify', fileOf(twelve), '--chain', 'twelve'],
    ['history', 'twelve'],
  ])
    t.equal((await run(...args, '--max-age', '0')).code, 0);
});

t.test('an edited number fails, even if it rounds to the one that was anchored', async (t) => {
  const sample = (name) => readFileSync(join(ROOT, `test/proofs/json/numbers/${name}.jsonl`));
  await anchorRecords(stack, sample('anchored'));
  for (const name of ['anchored', 'printf'])
    t.hasStrict(await verifyJson(stack, sample(name), 'pay'), { code: 0 }, name);
  for (const name of ['edited-account', 'edited-rate']) {
    t.hasStrict(await verifyJson(stack, sample(name), 'pay'), { code: 1, reason: 'schema', covered: 0 }, name);
  }
});

t.test('fields of the wrong type fail, even if their head was anchored', async (t) => {
  const file = join(import.meta.dirname, 'wrong-types.jsonl');
  const refused = await run('anchor', file);
  t.equal(refused.code, 1);
  t.match(refused.stderr, /schema/);
  // The command refuses them now, but an earlier release did not, and the log sees only the head.
  const { hash: head } = JSON.parse(readFileSync(file, 'utf8'));
  const json = { chain: 'types', profile: 'aat-ref-1', length: 1, head };
  t.equal((await call(`${stack.log.url}/v1/anchors`, { token: stack.token, json })).status, 200);
  t.hasStrict(await verifyJson(stack, readFileSync(file), 'types'), { code: 1, reason: 'schema', anchored: 1 });
});

t.test('an unreadable time, one after its witnessing, and lost records are findings', async (t) => {
  const now = clock.now();
  const [first, second, third] = chainAt('odd', [now, now, now + DAY]);
  const failed = { event_type: 'recording.failed', outcome: { state: 'failed', reason: 'lost' } };
  const records = linkAat([{ ...first, recorded_at: 'last Tuesday' }, { ...second, ...failed }, third]);
  await anchorRecords(stack, records);
  const report = await verifyJson(stack, records, 'odd');
  t.equal(report.code, 0);
  t.same(findingsOf(report).sort(), ['records-lost 2', 'time-after-witnessing 3', 'unreadable-time 1']);
});

t.test('a head that signs 1 record of 100 leaves an unsigned tail', async (t) => {
  const [key, keys, records] = [await newKey('writer'), newPath(), chainOf('signed', 100)];
  await Promise.all([output(run('key', 'add', keys, key.vkey)), anchorRecords(stack, records)]);
  const verify = (head, ...args) =>
    verifyJson(stack, records, 'signed', '--signed-head', head, '--keys', keys, '--signed-by', key.vkey, ...args);
  const head = await signRecords(stack, key, records.slice(0, 1));
  const report = await verify(head);
  t.hasStrict(report, {
    code: 3,
    reason: 'unsigned-tail',
    detail: 'Record 1 is signed, and records 2 to 100 are not.',
  });
  t.hasStrict(await verify(head, ...pasted(report.advice, /add (--allow-tail \d+)/)), { code: 0 });
  t.hasStrict(await verify(await signRecords(stack, key, records)), { code: 0, signed: { records: 100 } });
});
