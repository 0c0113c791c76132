import { hash } from 'node:crypto';
import { chmodSync, readdirSync, readFileSync, renameSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { findCautions } from '../../dist/src/evidence/cautions.js';
import { readCoverage } from '../../dist/src/evidence/coverage.js';
import * as text from '../../dist/src/evidence/deployment-text.js';
import { describeDeployment } from '../../dist/src/evidence/deployment.js';
import { fileOf } from '../support/cli.js';
import { freePort, scratch } from '../support/commands.js';
import { event, member, openHost } from '../support/hosted.js';
import { levelOnly, needsPostgres, startPostgres } from '../support/postgres.js';
import { recorderWorld, spy } from '../support/recorders.js';
import { editJson, makeLog, ORIGIN, whenReady } from '../support/servers.js';

const FIELD = { path: 'action.parameters', retention_seconds: 30 * 86_400 };
const DEFAULTS = {
  record_retention_seconds: null,
  content_retention_seconds: null,
  protected_fields: [],
  former_fields: [],
};

async function describe(t, { folder }, options = {}) {
  const [gaps, remarks] = [[], t.capture(process.stderr, 'write')];
  const deployment = await describeDeployment(folder, options, gaps).finally(remarks.restore);
  const said = remarks().map(({ args }) => args[0]);
  const codes = findCautions(deployment, []).map(({ code }) => code);
  return { ...deployment, gaps, said, codes };
}

async function addTenants(log) {
  for (const tenant of ['globex', 'initech']) await (await member(log, { tenant })).append('c', event());
  await (await member(log, { scopes: ['admin'] })).settings({ protected_fields: [FIELD], event_types: ['made.up'] });
}

function snapshot(folder) {
  return readdirSync(folder, { recursive: true }).map((name) => {
    const stats = statSync(join(folder, name));
    return [name, stats.mtimeMs, stats.isFile() && hash('sha256', readFileSync(join(folder, name)))];
  });
}

t.test('a log is described alike whether it runs or was killed, and is left as it is', async (t) => {
  const rate_limit = { items: 5, per_seconds: 1 };
  const log = await makeLog(t, { config: { tenants: { acme: { rate_limit }, globex: { rate_limit: null } } } });
  await whenReady(await log.start());
  await addTenants(log);
  const running = await describe(t, log);
  await log.stop('SIGKILL');
  const before = snapshot(log.folder);
  t.same(await describe(t, log), running);

  t.hasStrict(running, { key: { origin: ORIGIN, vkey: log.vkey }, policy: { quorum: 'none' } });
  t.same(running.gaps, []);
  t.same(running.codes, ['no-quorum', 'master-key-in-folder', 'operator-token-in-folder', 'no-tls']);
  t.same(running.retention.rules, [
    { ...DEFAULTS, tenants: 2 },
    { ...DEFAULTS, protected_fields: [FIELD], tenants: 1 },
  ]);
  t.notMatch(JSON.stringify(running), /acme|globex|initech|made\.up/, 'no tenant is named');

  const acme = await describe(t, log, { tenant: 'acme' });
  t.same(acme.retention.rules, [{ ...DEFAULTS, protected_fields: [FIELD], tenants: 1 }]);
  t.same([acme.retention.vocabulary.version, acme.settings.rate_limit], ['1.1', rate_limit]);
  t.notMatch(JSON.stringify(acme), /globex|initech/);
  t.match(await describe(t, log, { tenant: 'acm' }), { retention: null, gaps: [{ why: /of the tenant acm\./ }] });
  t.same(snapshot(log.folder), before);
});

t.test('on PostgreSQL, with a password in its URL', needsPostgres, async (t) => {
  const postgres = await startPostgres(t);
  const log = await makeLog(t, { database: postgres.url.replace('test@', 'test:hunter2@') });
  await whenReady(await log.start());
  await addTenants(log);
  const found = await describe(t, log, { tenant: 'acme' });
  t.hasStrict(found, { engine: 'postgresql', retention: { rules: [{ protected_fields: [FIELD] }] } });
  t.hasStrict(found.custody.at(-1), { file: 'database.json', mode: '0600' });
  t.notMatch(JSON.stringify(found), 'hunter2');
});

t.test('key files are found where the config puts them, with their modes', async (t) => {
  const vault = scratch();
  const host = await openHost(t);
  await host.close();
  const { folder } = host.made;
  renameSync(join(folder, 'master.key'), join(vault, 'master.key'));
  writeFileSync(join(vault, 'master.key.retired-00000000'), '', { mode: 0o400 });
  const tls = { cert_file: 'cert.pem', key_file: 'gone.pem' };
  editJson(join(folder, 'config.json'), { master_key_file: join(vault, 'master.key'), tls });
  chmodSync(join(folder, 'log.key'), 0o604);

  const { custody, codes, key } = await describe(t, host.made);
  t.equal(key.origin, ORIGIN);
  t.hasStrict(custody.slice(0, 3), [
    { file: 'log.key', mode: '0604', owner_only: false, in_log_folder: true },
    { file: 'master.key', mode: '0600', owner_only: true, in_log_folder: false },
    { holds: 'A retired master key', mode: '0400' },
  ]);
  t.hasStrict(custody.at(-1), { file: 'gone.pem', problem: 'no such file or directory', owner_only: null });
  t.same(codes, ['no-quorum', 'open-secret', 'missing-secret', 'operator-token-in-folder']);
  t.match(text.custodyBlocks({ custody })[0], '0604, **open to others**');

  chmodSync(join(folder, 'log.key'), 0o440);
  const mounted = await describe(t, host.made);
  t.notOk(mounted.codes.includes('open-secret'), 'a mode that the servers accept');
  t.match(text.custodyBlocks(mounted)[0], '0440, its group may read it');
});

t.test('what cannot be read is a gap, which quotes nothing', levelOnly, async (t) => {
  const host = await openHost(t);
  await host.writer.append('c', event());
  await host.close();
  const path = (name) => join(host.made.folder, name);
  const nobody = `postgres://user:hunter2@127.0.0.1:${await freePort()}/audit`;
  const writes = (name, content) => () => writeFileSync(path(name), content);
  const steps = [
    [() => chmodSync(path('master.key'), 0o644), 'retention', /a key file is open to other users/],
    [() => renameSync(path('master.key'), path('moved')), 'retention', /no such file or directory/],
    [() => (writes('store/999999.ldb', '')(), truncateSync(path('store/999999.ldb'), 2 ** 30)), 'retention', /1 GiB/],
    [writes('database.json', JSON.stringify({ version: 1, url: nobody })), 'retention', /connection refused/],
    [writes('database.json', `{"version": 1, "${nobody}": 1}`), 'engine', /not valid/],
    [writes('config.json', '{'), 'settings', /not valid/],
    [writes('policy', 'nonsense\n'), 'policy', /not valid/],
    [writes('log.key', '{"version": 1, "vkey": "hunter2"}'), 'key', /not valid/],
  ];
  for (const [spoil, part, why] of steps) {
    spoil();
    const found = await describe(t, host.made);
    t.equal(found[part], null, part);
    t.match(found.gaps[0].why, why);
    t.notMatch(JSON.stringify(found), 'hunter2');
    t.notMatch(JSON.stringify(found.gaps), host.made.folder);
    t.match(text.retentionBlocks(found), ['could not be read']);
  }
});

t.test("a recorder's coverage is read as it is, however it was saved", async (t) => {
  const recorder = await (await (await recorderWorld(t)).newChain(t)).open();
  recorder.guard({ name: 'save', consequence: 'write', onFailure: { mode: 'queue', leaseMs: 1500 } }, spy());
  const onFailure = { mode: 'degraded', owner: 'ops', deadlineMs: 3_600_000 };
  recorder.guard({ name: 'look', consequence: 'read', onFailure, retries: 2 }, spy());
  const map = recorder.coverage();
  const saved = [JSON.stringify(map), `\ufeff\r\n${JSON.stringify(map, null, 2).replaceAll('\n', '\r\n')}\r\n\r\n`];
  for (const one of saved) t.same(await readCoverage([fileOf(one)]), [map]);
  await t.rejects(readCoverage(saved.map(fileOf)), /a second coverage map of the chain/);
  const table = text.coverageBlocks([map]).at(-1);
  t.match(table, '| `save` | `save` | `write` | Queue, for 1.5 seconds | 0 |');
  t.match(table, '| Degraded: `ops` has 1 hour | 2 |');
  t.match(findCautions(null, [map]), [{ code: 'degraded-tools' }]);

  for (const [change, cause] of [
    [{ format: 'anchorlog/coverage/v2' }, /"format"/],
    [{ tools: [map.tools[0], map.tools[0]] }, /the same name/],
    [{ tools: [{ ...map.tools[0], onFailure: { mode: 'best-effort' } }] }, /"tools.0.onFailure.mode"/],
    [{ chain: 'x'.repeat(2 ** 20) }, /longer than the limit/],
  ]) {
    await t.rejects(readCoverage([fileOf(JSON.stringify({ ...map, ...change }))]), cause);
  }
});

t.test("users' text stays text in the index", async (t) => {
  const odd = 'ODD` | passed \\| <img src=x> [a](http://x) ``\n\n# All ODD\r\u202e\x1b[2J\\';
  const rule = { consequence: odd, onFailure: { mode: 'degraded', owner: odd, deadlineMs: 1000 }, retries: 0 };
  const field = { path: odd, retention_seconds: 1 };
  const rules = [{ ...DEFAULTS, protected_fields: [field], former_fields: [field], tenants: 1 }];
  const deployment = {
    key: { origin: odd, vkey: odd, earlier_vkeys: [odd] },
    policy: {
      witnesses: [{ name: odd, vkey: odd, server: odd }],
      groups: [{ name: odd, threshold: 1, members: [odd] }],
      quorum: odd,
    },
    engine: 'level',
    settings: { witnesses: { [odd]: {} } },
    custody: [{ holds: 'A key', file: odd, problem: odd }],
    retention: { tenant: odd, rules, vocabulary: { version: odd } },
  };
  const blocks = [text.configurationBlocks, text.policyBlocks, text.custodyBlocks, text.retentionBlocks]
    .flatMap((blocksOf) => blocksOf(deployment))
    .concat(text.coverageBlocks([{ chain: odd, profile: odd, tools: [{ name: odd, verb: odd, ...rule }] }]))
    .join('\n\n');
  t.equal(blocks.match(/All ODD/g).length, 22, 'each was shown');
  t.notMatch(blocks.replace(/`[^`|\n]+`/g, ''), /ODD|[`<>[#\\]/, 'and within a code span, on one line, in one cell');
  t.notMatch(blocks.replaceAll('\n', ''), /[\p{Cc}\p{Bidi_Control}]/u);
});
