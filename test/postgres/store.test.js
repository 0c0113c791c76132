// What a shared store promises beyond test/store/contract.test.js.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { Database } from '../../dist/src/store/postgres/database.js';
import { StoreLocation } from '../../dist/src/store/postgres/schema.js';
import { PostgresStore } from '../../dist/src/store/postgres/store.js';
import { until } from '../support/commands.js';
import { inNewSchema, needsPostgres, startPostgres } from '../support/postgres.js';

const pair = (key, value) => ({ key: Buffer.from(key), value: Buffer.from(value) });
const read = async (store, key) => (await store.get(Buffer.from(key)))?.toString();
const away = { name: 'StoreUnavailable' };

async function open(t, url, options) {
  const store = await PostgresStore.open(url, { create: true, shared: true, ...options });
  t.teardown(() => store.close());
  return store;
}

/** Passes nothing on while `isFrozen`. It cuts the connection just `before` or `after` the server gets a COMMIT, once. */
async function cuttingRelay(t, port) {
  const relay = { cut: undefined };
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    for (const socket of [client, upstream]) socket.on('error', () => {});
    upstream.pipe(client);
    client.on('end', () => upstream.end());
    client.on('data', (bytes) => {
      const cut = bytes.includes('COMMIT\0') && relay.cut;
      if (relay.isFrozen) return;
      if (cut !== 'before') upstream.write(bytes);
      if (!cut) return;
      relay.cut = undefined;
      client.destroy();
      upstream.unpipe().resume().end();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => void server.close());
  return Object.assign(relay, { port: server.address().port });
}

t.test('a store on PostgreSQL', needsPostgres, async (t) => {
  const postgres = await startPostgres(t);

  await t.test('is made once, by whoever comes first, and has a version', async (t) => {
    const url = inNewSchema(postgres.url);
    await t.rejects(PostgresStore.open(url), { code: 'missing' });
    await Promise.all([1, 2, 3, 4].map(() => open(t, url)));
    await postgres.sql(`UPDATE ${url.split('=')[1]}.head SET version = 2`);
    await t.rejects(PostgresStore.open(url, { shared: true }), { code: 'foreign', message: /version 2/ });
    for (const wrong of ['level', 'http://127.0.0.1/x', `${postgres.url}?schema=a";drop`]) {
      await t.rejects(PostgresStore.open(wrong), { code: 'missing' });
    }
    const { message } = await PostgresStore.open(postgres.url.replace('test@', 'nobody:secret@')).catch((e) => e);
    t.match(message, /cannot use the schema anchorlog of 127/);
    t.notMatch(message, 'secret');
    for (const mark of '/?#') {
      await t.rejects(PostgresStore.open(`postgres://127.0.0.1:42${mark}secret@127.0.0.1/db`), /percent-encode/);
    }
  });

  await t.test('is shared by servers, or held by one command', async (t) => {
    const url = inNewSchema(postgres.url);
    const server = await open(t, url);
    await t.rejects(PostgresStore.open(url), { code: 'locked' });
    await server.close();
    const command = await open(t, url, { shared: false });
    await t.rejects(open(t, url), /locked by a command/);
    await postgres.sql("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'");
    await until(() => command.halted.aborted, 'the command to notice');
    await t.rejects(command.commit([pair('a', '1')]), /lock.*was lost/);
  });

  await t.test('gives turns in order, so that no update is lost and nobody starves', async (t) => {
    const url = inNewSchema(postgres.url);
    const stores = [await open(t, url), await open(t, url), await open(t, url)];
    const waiting = () => postgres.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted");
    const add = (store, name) =>
      store.shared.withWriteLock(async (commit) => commit([pair('list', ((await read(store, 'list')) ?? '') + name)]));
    const turns = [];
    await stores[0].shared.withWriteLock(async () => {
      for (const slot of [1, 2]) {
        turns.push(...[1, 2, 3].map(() => add(stores[slot], slot)));
        await until(async () => (await waiting()) === String(slot), 'a waiter');
      }
    });
    await Promise.all(turns);
    t.match(await read(stores[0], 'list'), /^12[12]{4}$/);
  });

  await t.test('takes the turn from a process that has gone silent, which then cannot commit', async (t) => {
    const url = inNewSchema(postgres.url);
    const relay = await cuttingRelay(t, postgres.port);
    const [frozen, other] = [await open(t, url.replace(postgres.port, relay.port)), await open(t, url)];
    const late = frozen.shared.withWriteLock(async (commit) => {
      relay.isFrozen = true;
      await other.commit([pair('a', 'other')]);
      relay.isFrozen = false;
      await commit([pair('a', 'frozen')]);
    });
    await t.rejects(late, away);
    t.equal(await read(frozen, 'a'), 'other');
    await frozen.commit([pair('a', 'again')]);
    t.equal(await read(other, 'a'), 'again');
  });

  await t.test('leaves the turn with a process that is only busy', async (t) => {
    const url = inNewSchema(postgres.url);
    const [busy, other] = [await open(t, url), await open(t, url)];
    let waiting;
    await busy.shared.withWriteLock(async (commit) => {
      waiting = other.commit([pair('a', 'other')], pair('a', 'busy'));
      await sleep(6500);
      await commit([pair('a', 'busy')]);
    });
    await waiting;
    t.equal(await read(busy, 'a'), 'other');
  });

  await t.test('settles a commit whose answer was lost by reading it back', async (t) => {
    const relay = await cuttingRelay(t, postgres.port);
    const store = await open(t, inNewSchema(postgres.url.replace(postgres.port, relay.port)));
    relay.cut = 'after';
    await store.commit([pair('a', 'stored')]);
    t.equal(relay.cut, undefined);
    relay.cut = 'before';
    await t.rejects(store.commit([pair('a', 'lost')]), away);
    t.same([await read(store, 'a'), store.halted.aborted], ['stored', false]);
  });

  await t.test('refuses a database that could lose what it acknowledged', async (t) => {
    const url = inNewSchema(postgres.url);
    const store = await open(t, url);
    await t.rejects(open(t, `${url}&options=-c%20synchronous_commit%3Doff`), /synchronous_commit off/);
    await postgres.stop();
    await t.rejects(store.commit([pair('a', '1')]), away);
    await postgres.start('-c fsync=off');
    await t.rejects(open(t, url), /fsync off/);
    await t.rejects(store.commit([pair('a', '1')]), /fsync off/);
    await postgres.stop();
    await postgres.start();
    const { generation } = store.shared;
    await store.commit([pair('a', '1')]);
    t.not(store.shared.generation, generation);
  });

  await t.test('halts if the database goes back, and leaves word', async (t) => {
    const url = inNewSchema(postgres.url);
    const store = await open(t, url, { writesIfStale: [pair('word', 'old')] });
    await store.commit([pair('a', '1')]);
    await postgres.sql(`UPDATE ${url.split('=')[1]}.head SET commits = 0`);
    await t.rejects(store.commit([pair('a', '2')]), { code: 'stale' });
    await store.close();
    const next = await open(t, url);
    t.same([await read(next, 'a'), await read(next, 'word')], ['1', 'old']);
  });
});

t.test('a late answer from a server that was replaced does not bring its generation back', async (t) => {
  const database = new Database(new StoreLocation('postgres://127.0.0.1/unused'), true, {});
  const answer = (generation) => [{ commits: '1', generation, unsafe: null }];
  await database.poll(async () => answer('old'));
  const late = database.poll(() => database.poll(async () => answer('new')).then(() => answer('old')));
  await t.rejects(late, away);
  t.equal(database.generation, 'new');
});
