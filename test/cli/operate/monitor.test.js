import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { anchorRecords, fileOf, refuses, reportOf, tamperingProxy } from '../../support/cli.js';
import { HOUR, shiftedClock } from '../../support/clocks.js';
import { ANCHORLOG, anchorlog, launch, until } from '../../support/commands.js';
import { fill } from '../../support/maintenance.js';
import { call, startStack } from '../../support/servers.js';

t.test('monitor, on a real log with a witness of each mode', async (t) => {
  const stack = await startStack(t, { witnesses: [{ name: 'm' }, { name: 'c', mode: 'checkpoint' }] });
  const { log, env, folder } = stack;
  const args = ['monitor', '--state', join(folder, 'state')];
  const old = (await fill(stack, 0, 10)).checkpoint;

  const child = launch(ANCHORLOG, [...args, '--interval', '1', '--listen', '0', '--json', '--chain', 'c1'], { env });
  t.teardown(() => child.kill('SIGKILL'));
  const said = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) child[stream].on('data', (text) => (said[stream] += text));
  await until(() => /port \d+/.test(said.stderr) && said.stdout.includes('\n'));
  const metrics = async () => (await call(`http://127.0.0.1:${/port (\d+)/.exec(said.stderr)[1]}/metrics`)).text;
  for (let from = 10; from < 310; from += 30) await fill(stack, from, 30);
  await until(async () => (await metrics()).includes('anchorlog_monitor_leaves_read 310\n'));
  t.match(await metrics(), 'anchorlog_monitor_findings{kind="split-view"} 0\n');
  child.kill('SIGTERM');
  t.same(await once(child, 'close'), [0, null]);
  const reports = said.stdout.trim().split('\n').map(JSON.parse);
  t.same(
    reports.flatMap(({ findings }) => findings),
    [],
  );
  t.match(reports.at(-1), { size: 310, statuses_checked: 14, rosters_checked: 2 });

  await stack.witnesses[1].stop();
  t.match(await anchorlog([...args, '--once'], { env }), { code: 3, stdout: 'unreachable at c: cannot reach' });

  // As if the last look were a minute ago, so that no cache is waited for.
  const path = join(folder, 'state', 'state.json');
  const aged = readFileSync(path, 'utf8').replace(/(?<="since": )\d+/g, (time) => time - 60);
  writeFileSync(path, aged);
  const proxy = await tamperingProxy(t, log.url, (url, forward) =>
    url === '/checkpoint' ? { bytes: old } : forward(),
  );
  t.match(await anchorlog([...args, '--once', '--log', proxy], { env }), {
    code: 1,
    stdout: /rollback at example.com\/log: it serves a tree of size 10, after one of size 310\n +evidence: /,
  });

  refuses(t, await anchorlog([...args, '--chain', 'c1'], { env: { ...env, ANCHORLOG_TENANT: '' } }), /tenant/);
  refuses(t, await anchorlog([...args, '--interval', '0'], { env }), /--interval/);
});

t.test('a chain that stopped, or never began, is exit 3', async (t) => {
  const stack = await startStack(t);
  const { env } = stack;
  const odd = 'a"\\\u202e\u009b';
  const args = ['monitor', '--state', join(stack.folder, 'state')];
  await Promise.all(
    ['app.log', 'app.log#2', odd].map((chain) => anchorRecords(stack, 'a\n', '--profile', 'lines', '--chain', chain)),
  );
  t.match(await anchorlog([...args, '--once', '--chain', 'never-existed'], { env }), {
    code: 3,
    stdout: 'overdue chain never-existed: it has no anchor\n',
  });
  const hourly = [...args, '--expect-every', '1h'];
  const names = fileOf(`app.log\r\n${odd} \r\n`);
  const noToken = { env: { ...env, ANCHORLOG_TOKEN: '' } };
  t.hasStrict(await reportOf(noToken, ...hourly, '--once', '--expect', names), {
    code: 0,
    chains: [{ chain: 'app.log', generations: 2, overdue: false }, { chain: odd }],
  });

  const later = [...hourly.with(2, join(stack.folder, 'later')), '--stall-after', '1d', '--listen', '0'];
  const child = launch(ANCHORLOG, later, { env, clock: shiftedClock(2 * HOUR) });
  t.teardown(() => child.kill('SIGKILL'));
  const said = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) child[stream].on('data', (text) => (said[stream] += text));
  await until(() => /port \d+/.test(said.stderr) && said.stdout.includes('\n'));
  const { text } = await call(`http://127.0.0.1:${/port (\d+)/.exec(said.stderr)[1]}/metrics`);
  t.match(text, 'anchorlog_monitor_findings{kind="overdue"} 2\n');
  t.match(text, /_chain_last_anchor_timestamp_seconds\{chain="app.log",tag="[0-9a-f]{64}"\} \d{10}\n/);
  t.match(text, String.raw`_chain_overdue{chain="a\"\\\\u202e\\u009b",tag="`);
  t.match(said.stdout, String.raw`overdue chain a"\\u202e\u009b: its last anchor was at`);
  child.kill('SIGTERM');
  t.same(await once(child, 'close'), [3, null]);

  refuses(t, await anchorlog([...args, '--expect-every', '0'], { env }), /at least 1s/);
  refuses(t, await anchorlog([...args, '--ended', 'x'], { env }), /need --expect-every/);
  refuses(t, await anchorlog([...hourly, '--expect', fileOf('a\tb\n')], { env }), /is no chain's/);
  refuses(t, await anchorlog(hourly, { env: { ...env, ANCHORLOG_TENANT: '' } }), /tenant/);
});
