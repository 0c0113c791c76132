// Records age in a real log with a real mirror, whose clocks are moved.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { fullOnly, skipFile } from '../../runner/modes.js';
import { jsonLines } from '../../support/chains.js';
import { fileOf, pasted, refuses, reportOf } from '../../support/cli.js';
import { DAY, shiftedClock } from '../../support/clocks.js';
import { anchorlog, output, scratch, until } from '../../support/commands.js';
import { entry, event, member } from '../../support/hosted.js';
import { isProblem, range } from '../../support/log-harness.js';
import { levelOnly } from '../../support/postgres.js';
import { confirmTokens, startStack, whenReady } from '../../support/servers.js';

await skipFile(t, fullOnly);

/** Waits for several rounds of housekeeping. */
const someRounds = () => sleep(700);

async function startAging(t, witnessClock) {
  const clock = shiftedClock();
  const config = { sweep_seconds: 0.05, heartbeat_seconds: 0.2 };
  const stack = await startStack(t, { clock, config, witnesses: [witnessClock ? { clock: witnessClock } : {}] });
  const [writer, admin] = [await member(stack.log), await member(stack.log, { scopes: ['admin'] })];
  const as = ({ token }, ...args) => anchorlog(args, { env: { ...stack.env, ANCHORLOG_TOKEN: token }, clock });
  const listed = async (name) => (await writer.ask('/v1/chains')).json.chains.find(({ chain }) => chain === name);
  const firstKept = async (name) => (await listed(name)).first_record ?? 1;
  /** Lets the log note what it has published, which it does once an hour, and then moves on to a day. */
  let today = 0;
  const goToDay = async (day) => {
    clock.shiftTo(today * DAY + 7200);
    await someRounds();
    clock.shiftTo((today = day) * DAY);
  };
  return { ...stack, clock, writer, admin, as, listed, firstKept, goToDay };
}

t.test('what is left exports, and verifies only with --since', async (t) => {
  const { env, clock, writer, admin, as, firstKept, goToDay } = await startAging(t);
  refuses(t, await as(admin, 'settings', '--record-retention', 'soon'), /record-retention/);
  t.match(await output(as(admin, 'settings', '--record-retention', '30d')), /"record_retention_seconds": 2592000/);
  await writer.append(
    'a',
    range(3, () => event()),
  );
  await writer.appendNhe(
    's',
    range(2, () => entry({ content: 'old' })),
  );
  await writer.append('gone', event());
  await goToDay(20);
  await writer.append(
    'a',
    range(3, () => event()),
  );
  await writer.appendNhe('s', entry({ content: 'new' }));
  await goToDay(31);
  await until(async () => (await firstKept('a')) === 4);
  t.match(await output(as(writer, 'records')), /FIRST KEPT\n.* 1\na +aat-ref-1 +6 +0 +4\ngone .* none\n/);
  refuses(t, await as(writer, 'content', '--chain', 's', '--record', 1), /record 1 was removed .* from record 3 on/);

  const out = join(scratch(), 'export');
  const exported = await as(writer, 'export', out);
  t.match(exported, { code: 0, stdout: /3 chains. Audited offline: verified[^]*auditor must choose/, stderr: /^$/ });
  t.strictSame(readdirSync(out).sort(), ['_events.jsonl', 'a.jsonl', 'bundle.cbor', 's.jsonl']);
  for (const pattern of [/anchorlog (audit .*--since .*--bundle.*)/, /witnesses:\n +anchorlog (audit .*)/])
    t.match(await reportOf({ env, clock }, ...pasted(exported.stdout, pattern)), { code: 0, verdict: 'verified' });
  const audit = (...more) => reportOf({ env, clock }, 'audit', out, '--bundle', join(out, 'bundle.cbor'), ...more);
  t.match(await audit('--since', '30d'), { code: 0 });
  t.match(await audit(), { code: 1 });
  t.match(await audit('--since', '40d'), { code: 1 });
  const file = join(out, 'a.jsonl');
  writeFileSync(file, readFileSync(file, 'utf8').replace(/.*\n/, ''));
  t.match(await audit('--since', '30d'), { code: 1 }, 'one record more');
  t.match(await output(as(admin, 'settings', '--record-retention', 'none')), /"record_retention_seconds": null/);
});

t.test('the retention runs from when a witness that was down came back', async (t) => {
  const { witness, writer, admin, listed, firstKept, goToDay } = await startAging(t);
  await admin.settings({ record_retention_seconds: 30 * DAY });
  await writer.append('a', event());
  await witness.stop();
  t.equal((await writer.append('a', event(), { query: '?wait=stored' })).status, 202);
  await goToDay(20);
  await someRounds();
  await witness.start();
  await until(async () => (await listed('a')).length === 2);
  await goToDay(49);
  await until(async () => (await firstKept('a')) > 1);
  await someRounds();
  t.equal(await firstKept('a'), 2);
  await goToDay(51);
  await until(async () => (await firstKept('a')) === 3);
});

t.test("a jump of the log's clock alone removes nothing", async (t) => {
  const { writer, admin, firstKept, goToDay } = await startAging(t, shiftedClock());
  await admin.settings({ record_retention_seconds: 30 * DAY });
  await writer.append('a', event());
  await goToDay(400);
  await someRounds();
  t.equal(await firstKept('a'), 1);
});

t.test('after a restore, only the events say what has expired', levelOnly, async (t) => {
  const { log, witness, clock, writer, admin, listed, firstKept, goToDay } = await startAging(t);
  const run = (...args) => anchorlog(args, { clock });
  await admin.settings({ record_retention_seconds: 30 * DAY });
  await writer.append('a', event());
  await writer.append('b', event());
  await goToDay(1);
  const backup = join(scratch(), 'backup');
  await output(run('backup', log.folder, '--out', backup));
  await writer.append('a', event());
  await goToDay(20);
  await writer.append('b', event());
  await goToDay(32);
  await until(async () => (await firstKept('a')) === 3);
  await admin.settings({ record_retention_seconds: 90 * DAY });
  const events = await writer.records('_events');

  const restore = async () => {
    await log.stop();
    rmSync(join(log.folder, 'store'), { recursive: true });
    await output(run('restore', backup, log.folder));
    await run('recover', log.folder, '--from', witness.url);
  };
  const serve = async () => {
    await whenReady(await confirmTokens(await log.start()));
    await someRounds();
  };
  await restore();
  await serve();
  t.equal(await firstKept('a'), 1, 'a lost event may have lengthened the retention');
  await log.stop();
  t.match(await run('unlock-content', log.folder, '--tenant', 'acme'), { code: 0, stderr: /retention of records/ });
  await serve();
  t.match([await firstKept('a'), (await admin.ask('/v1/settings')).json], [1, { record_retention_seconds: null }]);

  await restore();
  await run('restore-events', log.folder, fileOf(jsonLines(events)));
  const { stdout } = await run('fsck', log.folder);
  t.match(stdout, /"b" of the tenant acme has lost its records 2 to 2/);
  t.notMatch(stdout, /"a" of/);
  await serve();
  t.equal((await admin.ask('/v1/settings')).json.record_retention_seconds, 90 * DAY);
  t.match(
    [await listed('a'), await listed('b')],
    [
      { first_record: 3, lost: 0 },
      { first_record: 2, lost: 1 },
    ],
  );
  isProblem(t, await writer.proof('a', 1), 410, 'record-expired');
});
