// Erased values are searched for in the data files of a real PostgreSQL.
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import t from 'tap';
import { TenantLayout } from '../../dist/src/records/storage/layout.js';
import { PostgresStore } from '../../dist/src/store/postgres/store.js';
import { anchorlog, output, until } from '../support/commands.js';
import { entry, openHost } from '../support/hosted.js';
import { range } from '../support/log-harness.js';
import { inNewSchema, needsPostgres, startPostgres } from '../support/postgres.js';
import { makeLog } from '../support/servers.js';

t.test('erasure on PostgreSQL', needsPostgres, async (t) => {
  const postgres = await startPostgres(t);
  const { sql } = postgres;
  await sql('CREATE ROLE plain LOGIN; ALTER DATABASE postgres OWNER TO plain; CREATE ROLE reader');
  const database = postgres.url.replace('test@', 'plain@');
  const base = join(
    await sql('SHOW data_directory'),
    'base',
    await sql(`SELECT oid FROM pg_database WHERE datname = 'postgres'`),
  );

  /** For each value, whether its start, middle or end is in a file of any table, index or catalog. */
  async function onDisk(values) {
    await sql('CHECKPOINT');
    const files = readdirSync(base).map((name) => readFileSync(join(base, name)));
    const pieces = (value) => [0, (value.length - 24) >> 1, value.length - 24].map((at) => value.subarray(at, at + 24));
    return values.map((value) => pieces(value).some((piece) => files.some((file) => file.includes(piece))));
  }

  async function open(t) {
    const made = await makeLog(t, { database });
    const schema = /schema=(\w+)/.exec(readFileSync(join(made.folder, 'database.json'), 'utf8'))[1];
    const host = await openHost(t, made);
    return { ...host, schema };
  }
  const withContent = (bytes) => entry({ content: randomBytes(bytes).toString('hex') });

  t.test('redacted and expired content leaves the heap, the TOAST table and the statistics', async (t) => {
    const host = await open(t);
    await host.writer.appendNhe('s', [100, 50_000, 100, 50_000].map(withContent));
    const sealed = (await host.store.scan(contentRange())).map(({ value }) => value);
    await sql(`ANALYZE; GRANT SELECT ON ${host.schema}.entries TO reader`);
    t.strictSame(await onDisk(sealed), [true, true, true, true], 'the search can see it');
    for (const position of [1, 2])
      t.match(await host.writer.redact('s', position), { status: 200, json: { purged: true } });
    t.strictSame(await onDisk(sealed), [false, false, true, true]);
    t.equal((await host.writer.content('s', 4)).text.length, 100_000);
    t.equal(await sql(`SELECT has_table_privilege('reader', '${host.schema}.entries', 'SELECT')`), 't');

    const file = () => sql(`SELECT pg_relation_filenode('${host.schema}.entries')`);
    const before = await file();
    t.match((await host.writer.redact('s', 1)).json, { purged: true, event: null });
    t.equal(await file(), before, 'asking again rewrites nothing');

    await host.admin.settings({ content_retention_seconds: 60 });
    host.clock.ahead = 61_000;
    await host.housekeeping.round();
    t.strictSame(await onDisk(sealed), [false, false, false, false]);
  });

  t.test('expired records leave the files in one rewrite a day', async (t) => {
    const host = await open(t);
    await host.writer.appendNhe('s', [100, 50_000].map(withContent));
    const layout = new TenantLayout('acme');
    const records = await host.store.getMany(
      [1, 2].map((position) => layout.record({ chainId: layout.chainId('s'), position })),
    );
    const sealed = [...records, ...(await host.store.scan(contentRange())).map(({ value }) => value)];
    await host.admin.settings({ record_retention_seconds: 30 * 86_400 });
    const fileOnDay = async (day) => {
      host.clock.ahead = day * 86_400_000;
      await host.housekeeping.round();
      return sql(`SELECT pg_relation_filenode('${host.schema}.entries')`);
    };
    t.equal(await fileOnDay(0), await fileOnDay(31));
    t.equal((await host.writer.proof('s', 2)).status, 410);
    t.strictSame(await onDisk(sealed), [true, true, true, true]);
    t.equal(await fileOnDay(32), await fileOnDay(33));
    t.strictSame(await onDisk(sealed), [false, false, false, false]);
    await host.close();
    await output(anchorlog(['migrate', host.made.folder, '--to', 'level']));
    t.match(await anchorlog(['fsck', host.made.folder, '--json']), { code: 0, stdout: /"advice": null/ });
  });

  t.test('a purge that fails is not called done, and is tried again', async (t) => {
    const host = await open(t);
    await host.writer.appendNhe('s', withContent(100));
    const [{ value }] = await host.store.scan(contentRange());
    await sql(`CREATE VIEW ${host.schema}.obstacle AS SELECT key FROM ${host.schema}.entries`);
    const env = { ANCHORLOG_URL: host.url, ANCHORLOG_TOKEN: host.writer.token };
    const redact = () => anchorlog(['redact', '--chain', 's', '--record', 1, '--reason', 'asked'], { env });
    t.match(await redact(), { code: 3, stderr: /still in the store's files/ });
    t.equal(await sql(`SELECT to_regclass('${host.schema}.entries_next')`), '', 'the copy is dropped');
    await sql(`DROP VIEW ${host.schema}.obstacle`);
    await host.housekeeping.round();
    t.strictSame(await onDisk([value]), [false]);
    t.match(await redact(), { code: 0 });
  });

  t.test('an open snapshot delays the purge and no write, and still sees every row', async (t) => {
    const host = await open(t);
    await host.writer.appendNhe('s', [100, 100].map(withContent));
    const sealed = (await host.store.scan(contentRange())).map(({ value }) => value);
    const dump = new pg.Client(postgres.url);
    await dump.connect();
    t.teardown(() => dump.end());
    const count = await sql(`SELECT count(*) FROM ${host.schema}.entries`);
    await dump.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    const first = host.writer.redact('s', 1);
    const copied = `SELECT count(*) FROM ${host.schema}.entries_next`;
    await until(async () => Number(await sql(copied).catch(() => 0)) >= count, 'the copy');
    // This is erased after it was copied, so it needs a purge of its own.
    const second = host.writer.redact('s', 2);
    await until(async () => (await host.writer.content('s', 2)).status === 410);
    t.equal((await host.entries(['meanwhile'])).status, 200);
    t.equal((await dump.query(`SELECT count(*) FROM ${host.schema}.entries`)).rows[0].count, count);
    await dump.end();
    t.match(await Promise.all([first, second]), [{ status: 200 }, { status: 200 }]);
    t.strictSame(await onDisk(sealed), [false, false]);
  });

  t.test('what a release without purges deleted goes too', async (t) => {
    const host = await open(t);
    await host.writer.appendNhe(
      's',
      range(3, () => withContent(100)),
    );
    const rows = await host.store.scan(contentRange());
    await sql(
      `COMMENT ON TABLE ${host.schema}.head IS NULL; ALTER TABLE ${host.schema}.entries ALTER value SET STATISTICS -1`,
    );
    await sql('ANALYZE');
    await host.store.commit(rows.map(({ key }) => ({ key, value: undefined })));
    await host.housekeeping.round();
    t.strictSame(await onDisk(rows.map(({ value }) => value)), [false, false, false]);
  });

  t.test('a rotation leaves no key that the old master key opens', async (t) => {
    const host = await open(t);
    await host.writer.appendNhe('s', withContent(100));
    const wrapped = await host.store.get(Buffer.from('hosted/acme\0k'));
    await host.close();
    await output(anchorlog(['rotate-master-key', host.made.folder]));
    t.strictSame(await onDisk([wrapped]), [false]);
  });

  t.test('purges lose no write that two processes make meanwhile, and survive one that is stopped', async (t) => {
    const url = inNewSchema(database);
    const stores = [];
    for (const create of [true, false]) stores.push(await PostgresStore.open(url, { create, shared: true }));
    t.teardown(() => Promise.all(stores.map((store) => store.close())));
    const model = new Map();
    const write = (store, keys) => {
      const writes = keys.map((key) => ({
        key: Buffer.from(key),
        value: Math.random() < 0.3 ? undefined : randomBytes(40),
      }));
      for (const { key, value } of writes) model[value ? 'set' : 'delete'](key.toString(), value?.toString('hex'));
      return store.commit(writes);
    };
    await write(
      stores[0],
      range(8000, (at) => `${at % 2}/${at >> 1}`),
    );
    let [isPurging, commits] = [true, 0];
    t.teardown(() => (isPurging = false));
    const writers = stores.map(async (store, slot) => {
      for (; isPurging; commits++)
        await write(
          store,
          range(20, () => `${slot}/${Math.floor(Math.random() * 5000)}`),
        );
    });
    const stop = new AbortController();
    const stopped = t.rejects(stores[0].purge([], stop.signal), /aborted/);
    const hasCopy = `SELECT to_regclass('${/schema=(\w+)/.exec(url)[1]}.entries_next')`;
    const held = stores[1].entries()[Symbol.asyncIterator]();
    await held.next();
    await until(() => sql(hasCopy), 'the copy').finally(() => (stop.abort(), held.return()));
    await stopped;
    await Promise.all(stores.map((store) => store.purge([]))).finally(() => (isPurging = false));
    await Promise.all(writers);
    const found = new Map();
    for await (const { key, value } of stores[0].entries()) found.set(key.toString(), value.toString('hex'));
    t.ok(commits > 10, `${commits} commits meanwhile`);
    t.equal(found.size, model.size);
    t.ok([...model].every(([key, value]) => found.get(key) === value));
    t.equal(await sql(hasCopy), '');
  });
});

function contentRange() {
  return { gte: Buffer.from('hosted/acme\0v'), lt: Buffer.from('hosted/acme\0w'), limit: 99 };
}
