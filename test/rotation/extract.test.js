import { appendFileSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { encodeBundleFile, parseBundleFile } from '../../dist/proofs/bundle/format.js';
import { decodeBundle, encodeBundle } from '../../dist/proofs/tlog/entry-bundle.js';
import { fullOnly } from '../runner/modes.js';
import { jsonLines } from '../support/chains.js';
import { fileOf, refuses, reportOf } from '../support/cli.js';
import { chainAt, DAY, shiftedClock, timeText } from '../support/clocks.js';
import { anchorlog, output, scratch } from '../support/commands.js';
import { startStack } from '../support/servers.js';
import { lines, newTenant } from './support.js';

const clock = shiftedClock(0);
const stack = await startStack(t, { clock });
const user = await newTenant(stack);
const path = (name) => join(user.folder, name);
const format = ['--format', fileOf(JSON.stringify({ format: 'anchorlog/format/v1', sequence: ['n'] }))];

// For four days, two records a day go to each kind of trail. `app.log` is rotated after the second day.
const start = clock.now();
const records = chainAt(
  'aat',
  Array.from({ length: 8 }, (_, at) => start + (at >> 1) * DAY),
);
for (const day of [0, 1, 2, 3]) {
  clock.shiftTo(day * DAY);
  if (day === 2) renameSync(user.file, `${user.file}.1`);
  const [from, to] = [2 * day + 1, 2 * day + 2];
  for (const name of ['app.log', 'one.log']) appendFileSync(path(name), lines(from, to));
  appendFileSync(path('aat.jsonl'), jsonLines(records.slice(from - 1, to)));
  writeFileSync(path(`n-2026-01-0${day + 1}.jsonl`), `{ "n": ${from} }\n{ "n": ${to} }\n`);
  await output(anchorlog(['anchor', path('*.log'), '--profile', 'lines'], user));
  await output(anchorlog(['anchor', path('aat.jsonl')], user));
  await output(anchorlog(['anchor', path('n-*'), ...format], user));
}
const period = ['--since', timeText(start + DAY / 2), '--as-of', timeText(start + 2.5 * DAY)];
const named = (prefix) => readdirSync(user.folder).flatMap((name) => (name.startsWith(prefix) ? path(name) : []));
const out = scratch();
const extract = (prefix, chain, ...args) =>
  anchorlog(['extract', ...named(prefix), '--chain', chain, ...period, '--out', out, ...args], user);
const saved = (name) => readFileSync(join(out, name), 'utf8');

t.test('each kind of chain is cut at the anchors of the period, and the extracts pass an audit', async (t) => {
  t.match(await extract('one', 'one.log'), { code: 0, stdout: /^verified: Records 3 to 6 /m });
  t.equal(saved('one.log'), lines(3, 6));
  t.match(await extract('aat', 'aat'), { code: 0 });
  t.equal(saved('aat.jsonl'), jsonLines(records.slice(2, 6)));
  t.match(await extract('app', 'app.log'), { code: 0 });
  t.strictSame([saved('app.log.1'), saved('app.log')], [lines(3, 4), lines(5, 6)]);
  t.match(await extract('n-', 'n.jsonl', ...format), { code: 0 });
  t.equal(saved('n.jsonl'), '{ "n": 3 }\n{ "n": 4 }\n{ "n": 5 }\n{ "n": 6 }\n');
  t.strictSame(
    readdirSync(out).filter((name) => name.endsWith('.position')),
    ['app.log.1.position', 'one.log.position'],
  );

  const report = await reportOf(user, 'audit', out, ...period, ...format);
  t.strictSame(
    [report.reason, report.chains.map(({ first_record }) => first_record)],
    [null, [3, 3, 1, 3, 3]],
    report.detail,
  );
  refuses(t, await extract('one', 'one.log'), /never overwrites/);
});

t.test('a position need not be trusted', fullOnly, async (t) => {
  const verify = (file, ...args) => reportOf(user, 'verify', file, '--chain', 'one.log', ...period, ...args);
  t.hasStrict(await verify(join(out, 'one.log')), { verdict: 'verified', first_record: 3 });
  t.hasStrict(await verify(fileOf(lines(3, 6)), '--first-record', 3), { verdict: 'verified' });
  t.match(await verify(fileOf(lines(3, 6))), { reason: 'replaced', advice: [/./, /--first-record/] });
  t.hasStrict(await verify(fileOf(lines(5, 6)), '--first-record', 5), { reason: 'sequence-mismatch' });
  t.hasStrict(await verify(fileOf(lines(5, 8)), '--first-record', 3), { reason: 'replaced' });
  t.hasStrict(await verify(fileOf(`forged\n${lines(3, 6)}`), '--first-record', 2), {
    reason: 'unanchored-tail',
    covered: 4,
  });
  t.match(await anchorlog(['proof', 'get', join(out, 'one.log'), '--chain', 'one.log', '--record', 4], user), {
    code: 0,
    stdout: /"line 4"/,
  });
});

t.test('a bundle that lacks the first anchors cannot turn records of the period into a tail', async (t) => {
  const path = join(scratch(), 'bundle');
  await output(anchorlog(['bundle', '--chain', 'one.log', '--out', path], user));
  const bundle = parseBundleFile(readFileSync(path));
  const [[tag, anchors]] = bundle.histories;
  writeFileSync(
    path,
    encodeBundleFile({ ...bundle, histories: [[tag, encodeBundle([...decodeBundle(anchors)].slice(2))]] }),
  );
  const forged = [fileOf(lines(3, 8).replace('4', 'x')), '--first-record', 3, '--allow-tail', 9];
  const report = await reportOf(user, 'verify', ...forged, '--chain', 'one.log', ...period, '--bundle', path);
  t.hasStrict(report, { verdict: 'unconfirmed', reason: 'no-history' });
});

t.test('a bundle of the period serves offline, and history lists a series', fullOnly, async (t) => {
  const bundle = join(scratch(), 'bundle');
  await output(anchorlog(['bundle', ...period, '--out', bundle], user));
  t.hasStrict(await reportOf(user, 'audit', out, ...period, ...format, '--bundle', bundle), { verdict: 'verified' });
  const { anchors, anchored } = await reportOf(user, 'history', 'app.log');
  t.strictSame(
    [anchored, ...anchors.map(({ chain, length }) => `${chain} ${length}`)],
    [8, 'app.log 2', 'app.log 4', 'app.log#2 2', 'app.log#2 4'],
  );
});
