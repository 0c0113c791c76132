import { rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { prefixRange, TenantLayout } from '../../dist/src/records/storage/layout.js';
import { fullOnly } from '../runner/modes.js';
import { DAY, HOUR } from '../support/clocks.js';
import { anchorlog, output, scratch } from '../support/commands.js';
import { entry, event, isOnDisk, member, openHost } from '../support/hosted.js';
import { isProblem, range } from '../support/log-harness.js';
import { levelOnly } from '../support/postgres.js';

const rowsOf = ({ store }, kind, tenant = 'acme') =>
  store.scan({ ...prefixRange(Buffer.from(`hosted/${tenant}\0${kind}`)), limit: 1e6 });
const countsOf = async (host, kinds) =>
  (await Promise.all([...kinds].map((kind) => rowsOf(host, kind)))).map((rows) => rows.length);
const chainOf = async ({ writer }, name) =>
  (await writer.ask('/v1/chains')).json.chains.find(({ chain }) => chain === name);
const sequences = async ({ writer }, chain, query) =>
  (await writer.records(chain, query)).map(({ sequence }) => sequence);

/** Moves the clock to this many seconds after the start, and runs a round of housekeeping. */
function sweepAt(host, seconds) {
  host.clock.ahead = seconds * 1000;
  return host.housekeeping.round();
}

async function damageFound({ walk }) {
  const found = [];
  for await (const { damage } of walk(undefined)) found.push(...damage);
  return found;
}

/** On day 0, `a` gets three records and `s` two entries. On day 20, `a` gets two more that claim to be from 2001. */
async function openAging(t) {
  const host = await openHost(t);
  await host.admin.settings({ protected_fields: [{ path: 'memo' }] });
  const old = (
    await host.writer.append(
      'a',
      range(3, () => event({ memo: 'old' })),
      { key: 'old' },
    )
  ).json.records;
  await host.writer.appendNhe(
    's',
    range(2, () => entry({ content: 'thought', timestamp: '2099-01-01T00:00:00.000000000Z' })),
  );
  const [records, content] = [await rowsOf(host, 'r'), await rowsOf(host, 'v')];
  await sweepAt(host, 0);
  await sweepAt(host, 20 * DAY);
  await host.writer.append(
    'a',
    range(2, () => event({ memo: 'new', recorded_at: '2001-01-01T00:00:00Z' })),
    { key: 'new' },
  );
  await sweepAt(host, 20 * DAY + 2 * HOUR);
  return { ...host, old, sealed: [...records, ...content] };
}

t.test('old records go with all their rows, and the rest is served', async (t) => {
  const host = await openAging(t);
  const { writer, admin } = host;
  const other = await member(host, { tenant: 'other' });
  await other.append('a', event());
  await sweepAt(host, 29 * DAY);
  t.match((await admin.settings({ record_retention_seconds: 30 * DAY })).json, { record_retention_seconds: 30 * DAY });
  await sweepAt(host, 30 * DAY - 60);
  t.strictSame(await sequences(host, 'a'), [1, 2, 3, 4, 5], 'not before their time');

  await sweepAt(host, 30 * DAY + 60);
  t.strictSame(await sequences(host, 'a'), [4, 5], 'whatever time they claim');
  t.match(await chainOf(host, 'a'), { length: 5, lost: 0, first_record: 4, expired_before: /Z$/ });
  t.match(await writer.read('s'), { status: 200, text: /^$/ });
  const events = (await writer.records('_events')).length;
  t.strictSame(await countsOf(host, 'rqvxywu'), [2 + events, 4 * (2 + events), 2, 2, 1, 1, 0]);
  t.equal((await writer.records('_events'))[0].sequence, 1, 'events stay');
  t.match(await host.events('settings.changed'), [{}, { details: { record_retention_seconds: 30 * DAY } }]);
  const [{ details }, ...more] = await host.events('records.expired');
  t.strictSame([details.chains.map(({ chain, through }) => chain + through).sort(), more], [['a3', 's2'], []]);

  for (const answer of [
    writer.read('a', '?from=3'),
    writer.read('a', '?to=3'),
    writer.proof('a', 3),
    writer.content('a', 3),
    writer.redact('a', 3),
    writer.append('a', event({ sequence: 3 })),
    writer.append('a', { ...host.old[2], task_id: 'another' }),
  ])
    isProblem(t, await answer, 410, 'record-expired');
  const resent = await writer.append('a', host.old, { key: 'again' });
  t.strictSame([resent.status, resent.json.records], [200, host.old], 'a writer that kept them gets its receipt');
  t.strictSame(await countsOf(host, 'vy'), [2, 1]);
  t.strictSame(await sequences(host, 'a', '?to=4'), [4], 'and none comes back');
  t.equal((await writer.proof('a', 4)).status, 200);
  t.equal((await writer.content('a', 4)).text, '"new"');
  t.strictSame(
    (await writer.ask('/v1/records')).json.records.map(({ position }) => position),
    [4, 5],
  );

  await admin.settings({ record_retention_seconds: null });
  await sweepAt(host, 900 * DAY);
  t.strictSame(await sequences(host, 'a'), [4, 5], 'turned off, it removes no more and brings none back');
  t.equal((await other.records('a')).length, 1);
  t.strictSame(await damageFound(host), []);
});

t.test(
  'a chain that has wholly expired links on, also after fsck, backup and restore',
  { skip: fullOnly.skip || levelOnly.skip },
  async (t) => {
    const host = await openAging(t);
    const { hash } = (await host.writer.records('a')).at(-1);
    await host.admin.settings({ record_retention_seconds: 30 * DAY });
    await sweepAt(host, 60 * DAY);
    const kept = await rowsOf(host, 'r');
    const gone = host.sealed.filter(({ key }) => !kept.some((row) => row.key.equals(key)));
    const onDisk = () => gone.filter(({ value }) => isOnDisk(host.made, value)).length;
    t.strictSame([gone.length, onDisk()], [10, 10], 'removals are saved up for one purge a day');
    await sweepAt(host, 61 * DAY);
    t.equal(onDisk(), 0);
    await host.close();

    const [{ folder }, backup] = [host.made, join(scratch(), 'backup')];
    t.match(await anchorlog(['fsck', folder, '--json']), { code: 0, stdout: /"advice": null/ });
    await output(anchorlog(['backup', folder, '--out', backup]));
    rmSync(join(folder, 'store'), { recursive: true });
    const restored = await anchorlog(['restore', backup, folder, '--nothing-signed-since']);
    t.equal(restored.code, 0);
    t.notMatch(restored.stdout + restored.stderr, /lost its/);

    const again = await openHost(t, host.made);
    t.match((await again.writer.append('a', event())).json.records, [{ sequence: 6, previous_hash: hash }]);
    t.match(await chainOf(again, 'a'), { length: 6, first_record: 6 });
  },
);

t.test(
  'a missing record is damage while it is kept, and leaves no rows behind when it expires',
  fullOnly,
  async (t) => {
    const host = await openAging(t);
    const layout = new TenantLayout('acme');
    const fourth = layout.record({ chainId: layout.chainId('a'), position: 4 });
    await host.store.commit([{ key: fourth, value: undefined }]);
    await host.admin.settings({ record_retention_seconds: 30 * DAY });
    await sweepAt(host, 31 * DAY);
    isProblem(t, await host.writer.read('a'), 500, 'damaged-record');
    t.match(await damageFound(host), [/record 4 is missing/]);
    await host.close();
    t.match(await anchorlog(['fsck', host.made.folder, '--json']), { code: 1, stdout: /record 4 is missing/ });

    const again = await openHost(t, host.made);
    await sweepAt(again, 60 * DAY);
    const events = (await again.writer.records('_events')).length;
    t.strictSame(await countsOf(again, 'rqvx'), [events, 4 * events, 0, 0]);
  },
);

t.test('a removal goes in small commits, and goes on after a crash', async (t) => {
  const host = await openHost(t);
  await host.writer.append(
    'a',
    range(900, () => event()),
  );
  await host.admin.settings({ record_retention_seconds: DAY });
  await sweepAt(host, 0);
  const commit = host.store.commit.bind(host.store);
  let deleted = 0;
  host.store.commit = (writes, condition) => {
    if (deleted > 0) return Promise.reject(new Error('crashed'));
    deleted = (writes = [...writes]).filter(({ value }) => !value).length;
    return commit(writes, condition);
  };
  await sweepAt(host, 2 * DAY);
  host.store.commit = commit;
  t.ok(deleted > 0 && deleted < 2500, `${deleted} rows in one commit`);
  t.ok((await rowsOf(host, 'r')).length > 400, 'rows are left');
  isProblem(t, await host.writer.proof('a', 900), 410, 'record-expired');
  t.strictSame((await host.writer.ask('/v1/records')).json.records, []);
  t.strictSame(await damageFound(host), []);
  await host.close();

  const again = await openHost(t, host.made);
  await sweepAt(again, 2 * DAY);
  const events = (await again.writer.records('_events')).length;
  t.strictSame(await countsOf(again, 'rqu'), [events, 4 * events, 0]);
});
