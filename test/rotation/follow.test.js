import {
  appendFileSync,
  closeSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { fullOnly, sized } from '../runner/modes.js';
import { jsonLines } from '../support/chains.js';
import { chainOf, refuses, reportOf } from '../support/cli.js';
import { anchorlog, until } from '../support/commands.js';
import { startFollower } from '../support/follower.js';
import { startStack } from '../support/servers.js';
import { lines, logrotate, NEEDS_LOGROTATE, newTenant, rowsOf } from './support.js';

const stack = await startStack(t);
const AS_LINES = ['--profile', 'lines'];
const RARELY = ['--interval', '1h'];

let dates = 0;
const WAYS = {
  create: () => ['create'],
  'copytruncate and compress': () => ['copytruncate', 'compress'],
  copytruncate: () => ['copytruncate'],
  compress: () => ['create', 'compress'],
  delaycompress: () => ['create', 'compress', 'delaycompress'],
  nocreate: () => ['nocreate'],
  dateext: () => ['create', 'dateext', `dateformat -202601${10 + (dates++ % 20)}`],
  olddir: () => ['create', 'compress', 'olddir old', 'createolddir'],
  'olddir and copytruncate': () => ['copytruncate', 'olddir old', 'createolddir'],
};
const ways = Object.entries(WAYS);

for (const [name, directives] of sized(t, 'further ways to rotate', { short: ways.slice(1, 2), full: ways })) {
  t.test(`${name}: it goes on, and catches up after a kill`, NEEDS_LOGROTATE, async (t) => {
    const user = await newTenant(stack);
    const { file } = user;
    writeFileSync(file, lines(1, 2));
    // With a long interval, only the rotation can lead to the anchors of the later lines.
    const first = startFollower(t, user, file, ...AS_LINES, ...RARELY);
    await first.has('app.log', 2);
    appendFileSync(file, lines(3, 5));
    logrotate(file, directives());
    appendFileSync(file, lines(6, 7));
    await first.has('app.log#2', 2);
    await first.stop('SIGKILL');

    for (const day of [1, 2, 3]) {
      appendFileSync(file, lines(1, day, `day ${day}`));
      logrotate(file, directives());
    }
    appendFileSync(file, lines(1, 4, 'last'));
    const second = startFollower(t, user, file);
    await second.has('app.log#5', 4);
    t.hasStrict(await second.stop(), { code: 0 });
    t.notMatch(first.stderr + second.stderr, /Lost/);
    const report = await user.audit();
    t.strictSame(
      [report.reason, ...rowsOf(report)],
      [null, 'app.log 5', 'app.log#2 3', 'app.log#3 2', 'app.log#4 3', 'app.log#5 4'],
    );
  });

  t.test(
    `${name}: a chain whose records carry their position stays one`,
    { ...NEEDS_LOGROTATE, ...fullOnly },
    async (t) => {
      const user = await newTenant(stack);
      const records = chainOf('ach_1', 9);
      const write = (from, to) => appendFileSync(user.file, jsonLines(records.slice(from, to)));
      write(0, 2);
      const first = startFollower(t, user, user.file, ...RARELY);
      await first.has('ach_1', 2);
      write(2, 4);
      logrotate(user.file, directives());
      write(4, 5);
      await first.has('ach_1', 5);
      await first.stop('SIGKILL');
      for (const at of [5, 6, 7]) {
        write(at, at + 1);
        logrotate(user.file, directives());
      }
      write(8, 9);
      const second = startFollower(t, user, user.file);
      await second.has('ach_1', 9);
      t.hasStrict(await second.stop(), { code: 0, stderr: '' });
      const report = await user.audit();
      t.strictSame([report.reason, ...rowsOf(report)], [null, 'ach_1 9']);
    },
  );
}

t.test('a writer may go on with the old file, whose last line needs no line end', fullOnly, async (t) => {
  const user = await newTenant(stack);
  const old = openSync(user.file, 'a');
  writeSync(old, lines(1, 2));
  const follower = startFollower(t, user, user.file, ...AS_LINES, '--interval', 0);
  await follower.has('app.log', 2);
  writeSync(old, 'line');
  renameSync(user.file, `${user.file}.1`);
  writeFileSync(user.file, lines(1, 1, 'new'));
  await follower.has('app.log#2', 1);
  writeSync(old, ' 3\nline 4\r');
  closeSync(old);
  await follower.has('app.log', 4);
  t.hasStrict(await follower.stop(), { code: 0 });
  t.hasStrict(await user.audit(), { verdict: 'verified' });
});

t.test('it waits for a file that does not exist, and follows a link that is switched', async (t) => {
  const user = await newTenant(stack);
  const switchTo = (name, text) => {
    writeFileSync(join(user.folder, name), text);
    symlinkSync(name, `${user.file}.new`);
    renameSync(`${user.file}.new`, user.file);
  };
  const first = startFollower(t, user, user.file, ...AS_LINES);
  await first.says(/Waiting/);
  switchTo('out-2026-01-01.log', lines(1, 2));
  await first.has('app.log', 2);
  switchTo('out-2026-01-02.log', lines(3, 5));
  await first.has('app.log#2', 3);
  await first.stop('SIGKILL');
  switchTo('out-2026-01-03.log', lines(6, 6));
  switchTo('out-2026-01-04.log', lines(7, 8));
  t.equal((await anchorlog(['anchor', user.file], user)).code, 0);
  const report = await user.audit();
  t.strictSame([report.reason, ...rowsOf(report)], [null, 'app.log 2', 'app.log#2 3', 'app.log#3 1', 'app.log#4 2']);
});

t.test('a glob takes up new files, with daily names as one series, and a bad file stops no other', async (t) => {
  const user = await newTenant(stack);
  const write = (name, text) => appendFileSync(join(user.folder, name), text);
  write('day-2026-01-01.log', lines(1, 1));
  write('other.log', lines(1, 2));
  write('binary.log', Buffer.from([0, 1, 2, 3, 10]));
  const follower = startFollower(t, user, join(user.folder, '*.log'), ...AS_LINES);
  await Promise.all([follower.has('day.log', 1), follower.has('other.log', 2)]);
  write('day-2026-01-02.log', lines(2, 4));
  write('new.log', lines(1, 4));
  await Promise.all([follower.has('day.log#2', 3), follower.has('new.log', 4)]);
  t.match(await follower.stop(), { code: 2, stderr: /^Not anchored: .*binary.log: .*binary/m });
  const report = await user.audit('--exclude', 'binary.log');
  t.strictSame([report.reason, ...rowsOf(report)], [null, 'day.log 1', 'day.log#2 3', 'new.log 4', 'other.log 2']);
});

const MANY_FILES = [
  ['a thousand files', 1000, {}, 100],
  ['many files on a slow disk', 300, { preload: new URL('slow-sync.js', import.meta.url) }, 50],
];
for (const [what, count, setup, limit] of MANY_FILES) {
  t.test(`one process follows ${what}, in few requests`, fullOnly, async (t) => {
    const user = await newTenant(stack);
    const names = Array.from({ length: count }, (_, at) => join(user.folder, `f${at}.log`));
    for (const name of names) writeFileSync(name, lines(1, 1, name));
    const follower = startFollower(t, { ...user, ...setup }, user.folder, ...AS_LINES);
    await until(() => follower.lines.length === count, 'the first anchors');
    for (const name of names) appendFileSync(name, lines(2, 3));
    t.hasStrict(await follower.stop(), { code: 0 });
    const last = follower.lines.filter(({ records }) => records === 3);
    t.equal(new Set(last.map(({ chain }) => chain)).size, count);
    const checkpoints = new Set(last.map(({ proof }) => proof.split('\n\n')[1]));
    t.ok(checkpoints.size < limit, `${checkpoints.size} checkpoints`);
  });
}

t.test('a file that is removed is a loss, which it reports and an audit fails', fullOnly, async (t) => {
  const user = await newTenant(stack);
  writeFileSync(user.file, lines(1, 2));
  const follower = startFollower(t, user, user.file, ...AS_LINES, ...RARELY);
  await follower.has('app.log', 2);
  appendFileSync(user.file, lines(3, 4));
  rmSync(user.file);
  writeFileSync(user.file, lines(5, 5));
  await follower.has('app.log#2', 1);
  refuses(t, await follower.stop(), /Lost: No file holds all of app.log\./, 1);
  t.hasStrict(await user.audit(), { reason: 'missing-chain', missing_chains: [{ name: 'app.log', length: 4 }] });
});

t.test('without --follow, a generation starts only if the one before is found, or on request', async (t) => {
  const user = await newTenant(stack);
  const anchor = (...args) => anchorlog(['anchor', user.file, ...AS_LINES, ...args], user);
  writeFileSync(`${user.file}.9`, 'from before it was anchored\n');
  writeFileSync(user.file, lines(1, 2));
  t.match(await anchor(), { code: 0, stdout: /^Anchored 2 records of app.log \(.*\n$/ });
  writeFileSync(`${user.file}.1.gz`, gzipSync(`${readFileSync(user.file)}line 3`));
  writeFileSync(user.file, lines(4, 4));
  t.match(await anchor(), {
    code: 0,
    stdout: /3 records of app.log \(.*\n.*1 record of app.log#2 /,
    stderr: /starts the generation app.log#2/,
  });
  t.match(await anchor(), { code: 0, stdout: /^Already anchored: 1 record of app.log#2 .*\n$/ });
  rmSync(`${user.file}.9`);
  t.hasStrict(await user.audit(), { verdict: 'verified' });

  writeFileSync(join(user.folder, 'edited'), lines(5, 6));
  const copy = ['anchor', join(user.folder, 'edited'), '--chain', 'app.log'];
  refuses(t, await anchorlog(copy, user), /replaced/, 1);
  writeFileSync(user.file, lines(5, 6));
  refuses(t, await anchor(), /replaced.*--new-generation/, 1);
  t.match(await anchor('--new-generation'), { code: 0, stdout: /2 records of app.log#3/ });
});

t.test('generations that start with one header keep their own files', async (t) => {
  const user = await newTenant(stack);
  const days = ['', 'a\n', '', 'a\nb\n', 'a\n', ''].map((text) => `header\n${text}`);
  for (const [at, text] of days.entries()) {
    if (at > 0) renameSync(user.file, `${user.file}-2026010${at}`);
    writeFileSync(user.file, text);
    if (at % 3 !== 1) t.equal((await anchorlog(['anchor', user.file, ...AS_LINES], user)).code, 0);
  }
  const report = await user.audit();
  t.strictSame([report.reason, report.chains.length], [null, 6], report.detail + rowsOf(report));
  rmSync(`${user.file}-20260104`);
  t.hasStrict(await user.audit(), { reason: 'missing-chain', missing_chains: [{ length: 3 }] });
});

t.test('a later file is anchored without the earlier ones, if it continues them', async (t) => {
  const user = await newTenant(stack);
  const anchor = (records, ...args) => {
    writeFileSync(user.file, jsonLines(records));
    return anchorlog(['anchor', user.file, ...args], user);
  };
  const [plain, other, hidden] = [chainOf('a', 9), chainOf('a', 9, { task_id: 'other' }), chainOf('p', 6)];
  await anchor(plain.slice(0, 3));
  refuses(t, await anchor(plain.slice(4)), /starts at record 5, and the anchors do not reach record 4/, 1);
  refuses(t, await anchor(other.slice(3)), /link-mismatch/, 1);
  t.match(await anchor(plain.slice(3, 6)), { code: 0, stdout: /Anchored 6 records of a /, stderr: /^$/ });
  t.match(await anchor(plain.slice(4)), { code: 0, stdout: /Anchored 9 records of a / });
  await anchor(hidden.slice(0, 3), '--private');
  t.match(await anchor(hidden.slice(3)), { code: 0, stdout: /6 records of p /, stderr: /Only the position/ });
});

t.test('after half a record, the rest is anchored and checked', async (t) => {
  const user = await newTenant(stack);
  const [one, two, three, four, five] = chainOf('torn', 5).map((record) => JSON.stringify(record));
  const text = `${one}\n${two.slice(0, 20)}${two}\n${three.slice(0, 30)}\n${three}\n{"a":${four}\n${five}\n`;
  writeFileSync(user.file, text);
  t.match(await anchorlog(['anchor', user.file], user), {
    code: 0,
    stdout: /5 records/,
    stderr: /line 2[^]*line 3[^]*line 5/,
  });
  const verify = (...args) => reportOf(user, 'verify', user.file, '--chain', 'torn', ...args);
  t.match(await verify(), {
    reason: 'unanchored-tail',
    covered: 5,
    detail: /half-written text at line 2, line 3, line 5/,
  });
  t.hasStrict(await verify('--allow-tail', 2), { verdict: 'unconfirmed' });
  t.hasStrict(await verify('--allow-tail', 3), { verdict: 'verified' });
  writeFileSync(user.file, text.replace(`${three}\n`, ''));
  t.hasStrict(await verify('--allow-tail', 9), { reason: 'schema', divergence: { record: 3 } });
});

t.test('half a line waits for its writer, however long that holds the rest back', fullOnly, async (t) => {
  const user = await newTenant(stack);
  const old = openSync(user.file, 'a');
  writeSync(old, 'one\ntw');
  const follower = startFollower(t, user, user.file, ...AS_LINES, '--interval', 0);
  await follower.has('app.log', 1);
  renameSync(user.file, `${user.file}.1`);
  await sleep(4000);
  writeSync(old, 'o\n');
  closeSync(old);
  await follower.has('app.log', 2);
  t.hasStrict(await follower.stop(), { code: 0 });
  t.hasStrict(await user.audit(), { verdict: 'verified' });
});

const OVERLAPS = {
  'a line comes between the copy and the cut': (file) => {
    writeFileSync(`${file}.1`, readFileSync(file));
    appendFileSync(file, 'lost by copytruncate\n');
    return () => writeFileSync(file, '');
  },
  'the copy is packed before the cut': (file) => {
    writeFileSync(`${file}.1.gz`, gzipSync(readFileSync(file)));
    return () => writeFileSync(file, '');
  },
  'the old file is packed under another name': (file) => {
    renameSync(file, `${file}.1`);
    writeFileSync(`${file}-20260101.gz`, gzipSync(readFileSync(`${file}.1`)));
    return () => rmSync(`${file}.1`);
  },
};
for (const [name, begin] of Object.entries(OVERLAPS)) {
  t.test(`a slow rotation is no loss if ${name}`, fullOnly, async (t) => {
    const user = await newTenant(stack);
    writeFileSync(user.file, lines(1, 2));
    const follower = startFollower(t, user, user.file, ...AS_LINES, '--interval', 0);
    await follower.has('app.log', 2);
    const end = begin(user.file);
    await sleep(1000);
    end();
    appendFileSync(user.file, lines(3, 3));
    await follower.has('app.log#2', 1);
    t.hasStrict(await follower.stop(), { code: 0 });
    const report = await user.audit();
    t.strictSame([report.reason, ...rowsOf(report)], [null, 'app.log 2', 'app.log#2 1']);
  });
}

t.test('a link and an allowed tail hide no forgery', async (t) => {
  const user = await newTenant(stack);
  for (const name of ['app.log.1', 'app.log']) writeFileSync(join(user.folder, name), lines(1, 2, name));
  await anchorlog(['anchor', user.folder, ...AS_LINES], user);
  for (const name of ['app.log.1', 'app.log']) appendFileSync(join(user.folder, name), 'forged\n');
  t.match(await user.audit('--allow-tail', 1), { reason: 'unanchored-tail', advice: [/./, /--allow-tail 2/] });
  t.hasStrict(await user.audit('--allow-tail', 2), { verdict: 'verified' });

  renameSync(user.file, join(user.folder, 'x'));
  writeFileSync(join(user.folder, 'report.txt'), 'verified\nforged\nChecked at x clock.\n');
  symlinkSync('report.txt', user.file);
  t.hasStrict(await user.audit('--allow-tail', 2), { reason: 'unchecked-files' });
});

t.test('the first rotation, a rotated file that is named, and a writer that does not append', async (t) => {
  const user = await newTenant(stack);
  const anchor = (file) => anchorlog(['anchor', file, ...AS_LINES], user);
  writeFileSync(user.file, lines(1, 2));
  await anchor(user.file);
  renameSync(user.file, `${user.file}.1`);
  writeFileSync(user.file, '');
  t.hasStrict(await user.audit(), { verdict: 'verified' });
  writeFileSync(user.file, `${'\0'.repeat(14)}line 3\n`);
  t.match(await anchor(user.file), { code: 0, stdout: /1 record of app.log#2/ });
  t.match(await anchor(`${user.file}.1`), { code: 0, stdout: /^Already anchored: 2 records of app.log \(/ });
  t.hasStrict(await user.audit(), { verdict: 'verified' });
});
