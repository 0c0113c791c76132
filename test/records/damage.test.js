// Damage to a stopped server's store is named by the answers that meet it, and found by the background check.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import t from 'tap';
import { openLogStore } from '../../dist/src/log/folder.js';
import { LevelStore } from '../../dist/src/store/level.js';
import { anchorlog, output, scratch, until } from '../support/commands.js';
import { entry, event, member, openHost } from '../support/hosted.js';
import { anchor, api, isProblem, range, tagOf } from '../support/log-harness.js';
import { levelOnly } from '../support/postgres.js';
import { call, startStack, whenReady } from '../support/servers.js';
import { sweptWith } from '../support/trees.js';

const CHAIN = 'private-name';
const ID = Buffer.from(tagOf(CHAIN).slice(32), 'hex');
const flipped = ({ key, value }) => ({
  key,
  value: value.map((byte, at) => (at === value.length - 9 ? byte ^ 1 : byte)),
});
const dropped = ({ key }) => ({ key, value: undefined });
const rowsOf = (store, prefix) => {
  const gte = Buffer.from(prefix);
  return store.scan({ gte, lt: Buffer.concat([gte, Buffer.alloc(99, 0xff)]), limit: Infinity });
};
const hosted = async (store, kind) =>
  (await rowsOf(store, `hosted/acme\0${kind}`)).filter(({ key }) => key.includes(ID));
const isAt =
  (position) =>
  ({ key }) =>
    key.readUInt32BE(key.length - 4) === position;
const finding = (server, pattern, by) =>
  until(
    () => server.logs.find(({ level, msg, found_by }) => level === 'error' && found_by === by && pattern.test(msg)),
    pattern,
  );

async function damage(log, change) {
  await log.stop();
  const { store } = await openLogStore(log.folder);
  await store.commit(await change(store)).finally(() => store.close());
  await whenReady(await log.start());
}

async function withRecords(t, count) {
  const stack = await startStack(t);
  const user = await member(stack.log);
  await user.append(
    CHAIN,
    range(count, () => event()),
  );
  const run = (...args) => anchorlog(args, { env: { ...stack.env, ANCHORLOG_TOKEN: user.token } });
  return { ...stack, user, run };
}

t.test('a changed byte in a record', async (t) => {
  const { log, user, run } = await withRecords(t, 50);
  const other = await member(log, { tenant: 'other' });
  await damage(log, async (store) => (await hosted(store, 'r')).filter(isAt(40)).map(flipped));

  const named = /answered 500: record 40 is missing or damaged/;
  const printed = await run('records', '--chain', CHAIN);
  t.match(printed, { code: 2, stderr: named });
  t.equal(printed.stdout.trimEnd().split('\n').map(JSON.parse).length, 39, 'only records are printed');
  t.match(await run('export', join(scratch(), 'out')), { code: 2, stderr: named });
  t.match(await run('records', '--task', 'task_1'), { code: 2, stderr: named });
  isProblem(t, await user.read(CHAIN, '?from=40'), 500, 'damaged-record');
  await t.rejects(user.read(CHAIN), /terminated/, 'a client that does not look for the last line gets no proper end');
  t.equal((await user.records(CHAIN, '?from=41')).length, 10);

  await finding(log, /record 40 is missing or damaged/, 'request');
  await finding(log, new RegExp(`${ID.toString('hex')} of the tenant acme, record 40`), 'check');
  t.equal(log.logs.filter(({ found_by }) => found_by === 'request').length, 1, 'a repeat is only counted');
  t.equal(await api(log).metric('anchorlog_damage_total{found_by="request"}'), 5);
  t.notMatch(JSON.stringify(log.logs), CHAIN);
  t.match([await call(`${log.url}/readyz`), await other.append('a', event())], [{ status: 200 }, { status: 200 }]);
});

t.test('lost index rows fail a search, until they are repaired', async (t) => {
  const { log, run } = await withRecords(t, 5);
  const search = (...args) => run('records', '--task', 'task_1', ...args);
  const refused = { code: 2, stdout: /^$/, stderr: /part of the search index is missing or damaged/ };
  await damage(log, async (store) => (await hosted(store, 'q')).filter(isAt(3)).map(dropped));
  await finding(log, /record 3 is missing from an index/, 'check');
  t.match(await search(), refused);
  await log.stop();
  await output(anchorlog(['fsck', log.folder, '--repair']));
  await whenReady(await log.start());
  t.equal((await output(search())).split('\n').length, 5);
});

t.test('a search notices a lost index without the background check', async (t) => {
  const { writer, store } = await openHost(t);
  await writer.append(CHAIN, [event(), event()]);
  const [chain] = await hosted(store, 'c');
  await store.commit([dropped(chain)]);
  isProblem(t, await writer.ask('/v1/records'), 500, 'damaged-record', "the chain's row");
  await store.commit([chain, ...(await hosted(store, 'q')).map(dropped)]);
  for (const query of ['task=task_1', `chain=${CHAIN}`])
    isProblem(t, await writer.ask(`/v1/records?${query}`), 500, 'damaged-record', query);
});

t.test('the background check finds what no read touches, in a log and a mirror', levelOnly, async (t) => {
  const { log, witness, token } = await startStack(t);
  const { anchors, entries, metric } = api(log, token);
  const swept = sweptWith(3);
  await entries(range(600, String));
  await anchors(anchor(swept, 1));
  await entries(range(1100, String));
  const user = await member(log);
  await user.appendNhe(CHAIN, entry({ content: 'secret' }));
  await user.append('other', event());
  await log.stop();
  await whenReady(await log.start());
  await until(() => metric('anchorlog_last_check_timestamp_seconds'), 'a pass');
  t.equal(await metric('anchorlog_damage_total{found_by="check"}'), 0, 'a sound store has no finding');

  const otherId = Buffer.from(tagOf('other').slice(32), 'hex');
  await damage(log, async (store) => [
    flipped((await rowsOf(store, 'Te'))[0]),
    dropped((await rowsOf(store, 'Th'))[3]),
    dropped((await rowsOf(store, 'Tb')).find(({ key }) => key.includes(Buffer.from(tagOf(swept), 'hex')))),
    dropped((await rowsOf(store, 'hosted/acme\0c')).find(({ key }) => key.includes(otherId))),
    flipped((await hosted(store, 'v'))[0]),
  ]);
  for (const pattern of [
    /the leaves from 0 do not match/,
    /a page of the index by hash is missing/,
    /the anchor at leaf 600 is missing/,
    /the chain's own row is missing/,
    /the content of record 1 is missing or damaged/,
  ])
    t.ok(await finding(log, pattern, 'check'), pattern.source);

  await witness.stop();
  const store = await LevelStore.open(join(witness.folder, 'store'));
  const bundles = (await rowsOf(store, 'W')).filter(({ key }) => key.toString('latin1', 17, 18) === 'e');
  await store.commit([flipped(bundles[1])]).finally(() => store.close());
  t.ok(await finding(await witness.start(), /the leaves from 256 do not match/, 'check'));
});

t.test('the check saves its place, and resumes there', async (t) => {
  const { BackgroundCheck } = await import('../../dist/src/service/background-check.js');
  const [folder, cursors] = [scratch(), []];
  const path = join(folder, 'check.json');
  const realNow = performance.now;
  t.teardown(() => (performance.now = realNow));
  const start = (walk) => {
    const parts = () => ['a', 'b'].map((part) => [part, (cursor) => (cursors.push([part, cursor]), walk(part))]);
    const check = new BackgroundCheck({ folder, logger: pino({ level: 'silent' }), metrics: new Registry(), parts });
    check.start();
    return check;
  };
  writeFileSync(path, 'not JSON');
  let check = start(async function* (part) {
    if (part === 'a') return;
    performance.now = () => realNow.call(performance) + 61_000;
    for (;;) yield { cursor: '7', damage: [] };
  });
  await until(() => readFileSync(path, 'utf8').includes('cursor'), 'the saved place');
  await check.stop();
  performance.now = realNow;
  check = start(() => []);
  await until(() => !existsSync(path), 'the end of the pass');
  await check.stop();
  t.strictSame(cursors, [
    ['a', undefined],
    ['b', undefined],
    ['b', '7'],
  ]);
});

t.test('a walk of hosted records resumes after any of its steps', async (t) => {
  const host = await openHost(t);
  for (const user of [host.writer, await member(host, { tenant: 'other' })])
    for (const chain of ['a', 'b']) await user.append(chain, [event(), event()]);
  const recordsFrom = async (start) => {
    const cursors = [];
    for await (const { cursor } of host.walk(start))
      if (cursor !== start && !cursor.endsWith(' 0')) cursors.push(cursor);
    return cursors;
  };
  const all = await recordsFrom(undefined);
  t.ok(all.length > 8);
  for (const [slot, cursor] of all.entries()) t.strictSame(await recordsFrom(cursor), all.slice(slot + 1));
});
