import { chmodSync } from 'node:fs';
import t from 'tap';
import { StoreLocation } from '../../dist/src/store/postgres/schema.js';
import { PostgresStore } from '../../dist/src/store/postgres/store.js';
import { scratch } from '../support/commands.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';

t.test('a URL may have a user and no host', async (t) => {
  const { connectionString, name } = new StoreLocation('postgres://u:secret@/db?host=/run/pg&schema=s');
  t.same([connectionString, name], ['postgres://u:secret@/db?host=%2Frun%2Fpg', 'the schema s of /run/pg/db']);
  t.throws(() => new StoreLocation('postgres://u:se@/cret@host/db'), /percent-encode/);
});

t.test('a store opens over a Unix socket', needsPostgres, async (t) => {
  const [postgres, sockets] = [await startPostgres(t), scratch()];
  chmodSync(sockets, 0o777);
  await postgres.stop();
  await postgres.start(`-k ${sockets}`);
  const store = await PostgresStore.open(`postgres://test:p@/postgres?host=${sockets}&port=${postgres.port}`, {
    create: true,
  });
  t.equal(
    await postgres.sql(
      "SELECT bool_and(client_addr IS NULL) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
    ),
    't',
  );
  await store.close();
});
