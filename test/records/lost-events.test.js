import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { prefixRange } from '../../dist/src/records/storage/layout.js';
import { jsonLines } from '../support/chains.js';
import { fileOf, refuses } from '../support/cli.js';
import { anchorlog, output, scratch, until } from '../support/commands.js';
import { entry, event, isOnDisk, member } from '../support/hosted.js';
import { isProblem, range } from '../support/log-harness.js';
import { inStore } from '../support/maintenance.js';
import { levelOnly } from '../support/postgres.js';
import { call, confirmTokens, startStack, whenReady } from '../support/servers.js';
import { skipFile } from '../runner/modes.js';

await skipFile(t, levelOnly);

/** Backs a log up, then redacts, revokes and changes settings, loses the store, and restores and recovers it. */
async function afterRecovery(t) {
  const stack = await startStack(t, { config: { sweep_seconds: 0.1 } });
  const { log, witness } = stack;
  const [writer, stolen, admin] = [await member(log), await member(log), await member(log, { scopes: ['admin'] })];
  const bystander = await member(log, { tenant: 'quiet' });
  await admin.settings({ protected_fields: [{ path: 'memo' }] });
  await writer.appendNhe(
    's',
    range(2, () => entry({ content: randomBytes(40).toString('hex') })),
  );
  await writer.append('a', event({ memo: 'expires' }));
  await bystander.appendNhe('s', entry({ content: 'untouched' }));
  const backup = join(scratch(), 'backup');
  await output(anchorlog(['backup', log.folder, '--out', backup]));

  await writer.redact('s', 1);
  await call(`${log.url}/v1/tokens/${stolen.id}`, { method: 'DELETE', token: log.operatorToken });
  const [late] = (await writer.appendNhe('s', entry({ content: 'late' }))).json.records;
  const resent = { ...late, content: 'late', content_salt: (await writer.content('s', 3)).headers.get('Content-Salt') };
  await writer.redact('s', 3);
  await admin.settings({ protected_fields: [{ path: 'memo', retention_seconds: 1 }] });
  await until(async () => (await writer.ask('/v1/records?event_type=content.expired&chain=_events')).json.records[0]);
  await admin.settings({ protected_fields: [{ path: 'memo' }, { path: 'email' }] });
  const events = await writer.records('_events');
  await log.stop();

  const restore = async () => {
    rmSync(join(log.folder, 'store'), { recursive: true });
    await output(anchorlog(['restore', backup, log.folder]));
    return anchorlog(['recover', log.folder, '--from', witness.url]);
  };
  const recovery = await restore();
  const serve = async () => whenReady(await confirmTokens(await log.start()));
  const putBack = (list) => anchorlog(['restore-events', log.folder, fileOf(jsonLines(list))]);
  return { ...stack, writer, stolen, admin, bystander, events, resent, recovery, restore, serve, putBack };
}

t.test('a restore gives a revoked token nothing, and erased content to nobody', async (t) => {
  const { log, writer, stolen, bystander, recovery, restore, serve } = await afterRecovery(t);
  t.match(recovery, {
    code: 3,
    stderr: /The content of the tenant acme is locked, since events \d+ to \d+ of _events/,
  });
  t.notMatch(recovery.stderr, /quiet/);
  await whenReady(await log.start());
  for (const one of [stolen, writer]) isProblem(t, await one.content('s', 1), 401, 'unconfirmed-token');
  const fresh = await member(log);
  for (const position of [1, 2]) isProblem(t, await fresh.content('s', position), 409, 'content-locked');
  t.equal((await fresh.records('s')).length, 2, 'records are not locked');
  await log.stop();

  await serve();
  isProblem(t, await writer.content('s', 2), 409, 'content-locked', 'a restart and confirmed tokens unlock nothing');
  t.equal((await bystander.content('s', 1)).text, 'untouched');
  await log.stop();

  const unlock = (tenant) => anchorlog(['unlock-content', log.folder, '--tenant', tenant]);
  refuses(t, await unlock('Not a tenant'), /a tenant is 1 to 63/);
  t.match(await unlock('nobody'), { code: 0, stdout: /Nothing to unlock/ });
  t.match(await unlock('acme'), { code: 0, stdout: /^Unlocked/, stderr: /redact it again/ });
  await whenReady(await log.start());
  t.equal((await writer.content('s', 2)).status, 200);
  await until(async () => (await writer.records('_events.2')).some(({ details }) => details.unlocked), 'its event');
  await log.stop();

  t.match(await restore(), { code: 3, stderr: /of _events and events 1 to \d+ of _events\.2 are lost/ });
  await serve();
  isProblem(t, await writer.content('s', 2), 409, 'content-locked', 'the next restore locks it again');
});

t.test('an export of the events repeats what they did, and unlocks the content', async (t) => {
  const { log, env, writer, stolen, admin, events, resent, serve, putBack } = await afterRecovery(t);
  const contentRows = () =>
    inStore(log, (store) => store.scan({ ...prefixRange(Buffer.from('hosted/acme\0v')), limit: Infinity }));
  const before = await contentRows();

  const redaction = events.findIndex(({ event_type }) => event_type === 'content.redacted');
  const changed = events.with(redaction, { ...events[redaction], details: { position: 2, fields: ['content'] } });
  refuses(t, await putBack(changed), /cannot be used: a record does not match its "hash"/);
  const stranger = await startStack(t, { witnesses: [] });
  const other = await member(stranger.log);
  await other.append('a', event());
  refuses(t, await putBack(await other.records('_events')), /event 1 is not what was anchored/);
  refuses(t, await putBack(await other.records('a')), /an export of "a", and not of _events/);
  t.strictSame(await contentRows(), before);

  t.match(await putBack(events.slice(0, -1)), { code: 3, stderr: /acme is locked/ }, 'one event is still lost');
  t.match(await putBack(events), { code: 0, stdout: /^Put back 1 event,/, stderr: /^$/ });
  t.match(await putBack(events), { code: 0, stdout: /^Put back 0 events, and repeated 0 erasures/ });
  const left = await contentRows();
  const erased = before.filter(({ key }) => !left.some((row) => row.key.equals(key)));
  t.strictSame(
    erased.map(({ value }) => isOnDisk(log, value)),
    [false, false],
    'two are erased, and purged',
  );
  t.match(await output(anchorlog(['fsck', log.folder])), /^sound/);

  await serve();
  isProblem(t, await stolen.content('s', 2), 401, 'bad-token');
  t.equal((await writer.content('s', 2)).status, 200);
  t.equal((await writer.appendNhe('s', resent)).status, 200);
  for (const [chain, position] of [
    ['s', 1],
    ['s', 3],
    ['a', 1],
  ])
    isProblem(t, await writer.content(chain, position), 410, 'erased');
  t.match((await admin.ask('/v1/settings')).json.protected_fields, [
    { path: 'memo', retention_seconds: null },
    { path: 'email' },
  ]);
  await until(() => log.logs.some(({ msg }) => /set back/.test(msg)), 'the events of the restore');
  const whole = fileOf((await writer.read('_events')).text);
  t.match(await anchorlog(['verify', whole, '--chain', '_events'], { env }), { code: 0 }, 'and _events goes on whole');
});

t.test('events that come after the log has gone on unlock it too, and undo no newer setting', async (t) => {
  const { log, writer, admin, events, serve, putBack } = await afterRecovery(t);
  await serve();
  await admin.settings({ protected_fields: [{ path: 'newest' }] });
  await log.stop();
  t.match(await putBack(events.slice(-3)), { code: 3, stdout: /^Put back 0 events/ }, 'not after a gap');
  t.match(await putBack(events), { code: 0, stdout: /3 erasures, 1 revocation and 0 changes of settings/ });
  await whenReady(await log.start());
  t.equal((await writer.content('s', 2)).status, 200);
  t.match((await admin.ask('/v1/settings')).json.protected_fields, { length: 1, 0: { path: 'newest' } });
});

t.test('a tenant that began to host after the backup is reported as lost, and locked', async (t) => {
  const { log, witness } = await startStack(t);
  const writer = await member(log);
  const [record] = (await writer.appendNhe('s', entry({ content: 'erased' }))).json.records;
  const salt = (await writer.content('s', 1)).headers.get('Content-Salt');
  await writer.redact('s', 1);
  const events = await writer.records('_events');
  await log.stop();
  rmSync(join(log.folder, 'store'), { recursive: true });
  t.match(await anchorlog(['recover', log.folder, '--from', witness.url]), { code: 3, stderr: /2 chains began/ });

  await whenReady(await log.start());
  const again = await member(log);
  t.equal((await again.appendNhe('s', { ...record, content: 'erased', content_salt: salt })).status, 200);
  isProblem(t, await again.content('s', 1), 409, 'content-locked');
  await log.stop();
  await output(anchorlog(['restore-events', log.folder, fileOf(jsonLines(events))]));
  await whenReady(await log.start());
  isProblem(t, await again.content('s', 1), 410, 'erased');
});

t.test('an erasure that a restore could undo unseen is not called done', async (t) => {
  const { log, witness, env } = await startStack(t, { config: { publish_wait_seconds: 0.5 } });
  const writer = await member(log);
  await writer.appendNhe('s', entry({ content: 'private' }));
  await witness.stop();
  const args = ['redact', '--chain', 's', '--record', '1', '--reason', 'asked'];
  const redact = () => anchorlog(args, { env: { ...env, ANCHORLOG_TOKEN: writer.token } });
  t.match(await redact(), { code: 3, stdout: /^Erased/, stderr: /not witnessed yet/ });
  t.match(await writer.redact('s', 1), { status: 202, json: { purged: true, witnessed: false } });
  await witness.start();
  t.ok(await until(async () => (await redact()).code === 0, 'the witness'));
});
