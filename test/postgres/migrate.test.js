import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { logOwnerIn } from '../../dist/src/log/folder.js';
import { attachDatabase, migrateStore } from '../../dist/src/service/admin/migration.js';
import { LevelStore } from '../../dist/src/store/level.js';
import { PostgresStore } from '../../dist/src/store/postgres/store.js';
import { refuses } from '../support/cli.js';
import { ANCHORLOG, anchorlog, output, scratch, serve, witnessCommand } from '../support/commands.js';
import { entry, member } from '../support/hosted.js';
import { anchor, api, isProblem, range } from '../support/log-harness.js';
import { inStore } from '../support/maintenance.js';
import { inNewSchema, needsPostgres, startPostgres } from '../support/postgres.js';
import { startStack, whenReady } from '../support/servers.js';

function copyOf(folder) {
  const copy = join(scratch(), 'copy');
  cpSync(folder, copy, { recursive: true });
  return copy;
}

const acceptCopy = (folder) => inStore({ folder }, (store) => store.copy.accept([]));

t.test('choosing a store', needsPostgres, async (t) => {
  const postgres = await startPostgres(t);

  await t.test('a restored dump is known to be a copy', async (t) => {
    const database = postgres.url;
    const { log, witness, token } = await startStack(t, { database, witnesses: [{ database }] });
    await api(log, token).entries(['one']);
    await Promise.all([log.stop(), witness.stop()]);
    const client = (name, args, input) =>
      execFileSync(join(process.env.ANCHORLOG_TEST_POSTGRES, name), args, { input, maxBuffer: Infinity });
    client('psql', ['-qX', postgres.url], client('pg_dump', ['--clean', postgres.url]));
    t.match(await output(witnessCommand(['confirm-copy', witness.folder])), /^Confirmed/);
    await witness.start();
    await whenReady(await log.start());
    isProblem(t, await api(log, token).add('two'), 401, 'unconfirmed-token');
  });

  await t.test('copies of a new folder share a database, and never start an empty one again', async (t) => {
    const [folder, url] = [join(scratch(), 'log'), inNewSchema(postgres.url)];
    await output(anchorlog(['init', folder, '--origin', 'example.com/log']));
    const operatorToken = readFileSync(join(folder, 'operator.token'), 'utf8').trim();
    const [folders, spare] = [[folder, copyOf(folder)], copyOf(folder)];
    const logs = [];
    for (const one of folders) logs.push(await serve(t, ANCHORLOG, one, { args: ['--store', url] }));
    const [one, other] = await Promise.all(logs.map((log) => member({ ...log, operatorToken })));
    t.equal((await one.appendNhe('a', entry({ content: 'private' }))).status, 200);
    t.equal((await other.content('a', 1)).text, 'private');
    const rows = () =>
      postgres.sql(
        `SELECT count(*) FROM ${url.split('=')[1]}.entries WHERE position('hosted/acme\\000v'::bytea IN key) = 1`,
      );
    t.equal(await rows(), '1');
    await other.redact('a', 1);
    isProblem(t, await one.content('a', 1), 410, 'erased');
    t.equal(await rows(), '0');
    for (const log of logs) await log.stop();

    t.equal(statSync(join(folder, 'database.json')).mode & 0o077, 0);
    refuses(t, await anchorlog(['serve', folder, '--store', inNewSchema(postgres.url)]), /there is no store/);
    t.match(await output(anchorlog(['fsck', folder])), /^sound/);
    await t.test('a used key is refused on a database that was emptied, in whatever way', async (t) => {
      const [schema, emptied] = [url, inNewSchema(postgres.url)].map((one) => one.split('=')[1]);
      await postgres.sql(`ALTER SCHEMA ${schema} RENAME TO ${emptied}`);
      await (await PostgresStore.open(url, { create: true })).close();
      for (const sql of ['SELECT', `DROP TABLE ${schema}.entries, ${schema}.head`, `DROP SCHEMA ${schema} CASCADE`]) {
        await postgres.sql(sql);
        refuses(t, await anchorlog(['serve', folder]), /the store is empty|used key must not start on an empty one/);
        refuses(t, await anchorlog(['serve', spare, '--store', url]), /the store is a copy.*confirm-copy/);
      }
      await postgres.sql(`DROP SCHEMA IF EXISTS ${schema} CASCADE; ALTER SCHEMA ${emptied} RENAME TO ${schema}`);
    });
    rmSync(join(folder, 'database.json'));
    refuses(t, await anchorlog(['serve', folder]), /the store was moved/);
    const stranger = join(scratch(), 'log');
    await output(anchorlog(['init', stranger, '--origin', 'example.com/log']));
    refuses(t, await anchorlog(['serve', stranger, '--store', url]), /belongs to another key/);
  });

  await t.test('a log and its witness move there and back', async (t) => {
    const { log, witness, token } = await startStack(t);
    const writer = await member(log);
    await api(log, token).entries(range(600, String));
    await writer.appendNhe('a', entry({ content: 'private' }));
    const [url, witnessUrl] = [inNewSchema(postgres.url), inNewSchema(postgres.url)];
    refuses(t, await anchorlog(['migrate', log.folder, '--to', url]), /locked/);
    await log.stop();
    refuses(t, await anchorlog(['serve', log.folder, '--store', url]), /move it with "migrate"/);

    let stale;
    for (const [length, to] of [url, 'level'].entries()) {
      await witness.stop();
      stale = copyOf(log.folder);
      t.match(await output(anchorlog(['migrate', log.folder, '--to', to])), /Both stores have the same \d+ entries/);
      await output(witnessCommand(['migrate', witness.folder, '--to', to === url ? witnessUrl : to]));
      if (to === url) {
        refuses(t, await anchorlog(['migrate', stale, '--to', inNewSchema(postgres.url)]), /the store is a copy/);
        await acceptCopy(stale);
        refuses(t, await anchorlog(['migrate', stale, '--to', url]), /never overwrites/);
      }
      await witness.start();
      await whenReady(await log.start());
      t.equal((await api(log, token).anchors(anchor('b', length + 1))).status, 200);
      t.equal((await writer.content('a', 1)).text, 'private');
      await log.stop();
    }
    refuses(t, await anchorlog(['serve', stale]), /the store was moved/);
    t.match(await output(anchorlog(['fsck', log.folder])), /^sound/);

    await t.test('however it is interrupted, with never two stores that can be served', async (t) => {
      const owner = await logOwnerIn(log.folder);
      const originals = [LevelStore, PostgresStore].map(({ prototype }) => [prototype, prototype.commit]);
      const restore = () => originals.forEach(([prototype, commit]) => (prototype.commit = commit));
      t.teardown(restore);
      for (let failing = 1; failing <= 4; failing++) {
        const [folder, to] = [copyOf(log.folder), inNewSchema(postgres.url)];
        await acceptCopy(folder);
        let commits = 0;
        for (const [prototype, commit] of originals) {
          prototype.commit = async function (...args) {
            await commit.apply(this, args);
            if (++commits === failing) throw new Error('interrupted');
          };
        }
        await t.rejects(migrateStore(folder, owner, to), /interrupted/);
        restore();
        const stores = [await LevelStore.open(join(folder, 'store')), await PostgresStore.open(to)];
        const marks = await Promise.all(
          stores.map((store) => store.get(Buffer.from('mark')).finally(() => store.close())),
        );
        t.ok(marks.some(Boolean));
        const { written } = await migrateStore(folder, owner, to);
        t.equal(written > 0, failing === 1, 'what was copied is not copied again');
        t.match(await output(anchorlog(['fsck', folder])), /^sound/);
      }

      const [folder, to] = [copyOf(log.folder), inNewSchema(postgres.url)];
      await acceptCopy(folder);
      PostgresStore.prototype.commit = function (writes) {
        return originals[1][1].call(this, writes.toSpliced(5, 1));
      };
      await t.rejects(migrateStore(folder, owner, to), /the two stores differ/, 'a copy that lost an entry is caught');
    });
  });

  await t.test('a lost database is recovered from the mirror', async (t) => {
    const { log, witness, token } = await startStack(t, { database: postgres.url });
    await api(log, token).entries(range(300, String));
    const [before, url] = [copyOf(log.folder), inNewSchema(postgres.url)];
    const args = ['recover', log.folder, '--from', witness.url, '--store', url];
    await log.stop();
    refuses(t, await anchorlog(args), /is another, and still there/);
    const lost = JSON.parse(readFileSync(join(log.folder, 'database.json'))).url.split('=')[1];
    await postgres.sql(`DROP SCHEMA ${lost} CASCADE`);
    t.match(await output(anchorlog(args)), /Recovered 300 leaves/);
    refuses(t, await anchorlog(['serve', before]), /there is no store/);
    refuses(t, await anchorlog(['fsck', before, '--store', url]), /a check does not change that/);
    const owner = await logOwnerIn(log.folder);
    await attachDatabase(log.folder, owner, `${url}&application_name=again`);
    const rival = inNewSchema(postgres.url);
    const [from, to] = [url, rival].map((one) => one.split('=')[1]);
    await (await PostgresStore.open(rival, { create: true })).close();
    await postgres.sql(`INSERT INTO ${to}.entries SELECT * FROM ${from}.entries ON CONFLICT DO NOTHING`);
    await t.rejects(attachDatabase(log.folder, owner, rival), /is another, and still there/);
    await whenReady(await log.start());
    t.match((await api(log, (await member(log)).token).anchors(anchor('a', 1))).json, { indexes: [300] });
  });
});
