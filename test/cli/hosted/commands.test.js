import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { prefixRange } from '../../../dist/src/records/storage/layout.js';
import { MasterKey } from '../../../dist/src/records/storage/master-key.js';
import { jsonLines } from '../../support/chains.js';
import { fileOf, refuses } from '../../support/cli.js';
import { anchorlog, output, scratch, until } from '../../support/commands.js';
import { entry, event, isOnDisk, member, parseLines } from '../../support/hosted.js';
import { isProblem, range } from '../../support/log-harness.js';
import { inStore } from '../../support/maintenance.js';
import { confirmTokens, startStack, whenReady } from '../../support/servers.js';
import { damage, flipped } from '../../support/trees.js';

const as =
  ({ env }, { token }, tenant = 'acme') =>
  (...args) =>
    anchorlog(args, { env: { ...env, ANCHORLOG_TOKEN: token, ANCHORLOG_TENANT: tenant } });
const rowsOf = (log, kind) =>
  inStore(log, (store) => store.scan({ ...prefixRange(Buffer.from(`hosted/acme\0${kind}`)), limit: Infinity }));

t.test(
  'two tenants append, an auditor checks a proof offline, content is redacted, and the export verifies',
  async (t) => {
    const stack = await startStack(t, { witnesses: [{ name: 'a' }, { name: 'b' }], config: { log_level: 'debug' } });
    const { log, witnesses } = stack;
    const [acme, beta, auditor] = [
      await member(log),
      await member(log, { tenant: 'beta' }),
      await member(log, { scopes: ['proof'] }),
    ];
    const [asAcme, asAuditor] = [as(stack, acme), as(stack, auditor)];
    const thoughts = [
      entry({ content: 'the secret plan', model: 'model-1', token_count: 40 }),
      entry({ capture_mode: 'action', content: 'refund(7)' }),
    ];
    const crlf = `\ufeff${JSON.stringify(
      range(3, () => event()),
      null,
      2,
    ).replaceAll('\n', '\r\n')}`;
    await Promise.all(
      [asAcme, as(stack, beta, 'beta')].flatMap((run) => [
        output(run('append', fileOf(thoughts), '--chain', 'Agent/7')),
        output(run('append', fileOf(crlf), '--chain', 'orders')),
      ]),
    );

    const proof = join(scratch(), 'proof.json');
    const getProof = (...more) => output(asAuditor('proof', 'get', '--chain', 'Agent/7', '--record', 1, ...more));
    t.equal(JSON.parse(await getProof()).next, null, 'the next record only on request');
    await getProof('--with-next', '--out', proof);
    refuses(t, await asAuditor('content', '--chain', 'Agent/7', '--record', 1), /lacks the scope "content"/);
    const out = join(scratch(), 'export');
    refuses(t, await asAuditor('export', out), /lacks the scope "read"/);
    t.same(readdirSync(join(out, '..')), [], 'and leaves nothing');
    t.equal(await output(asAcme('content', '--chain', 'Agent/7', '--record', 1)), 'the secret plan');
    t.match(await asAcme('redact', '--chain', 'Agent/7', '--record', 1, '--reason', 'asked'), {
      code: 0,
      stdout: /^Erased content/,
    });
    t.match(parseLines(await output(asAcme('records', '--task', 'req_1', '--event-type', 'action'))), [
      { chain: 'Agent/7', position: 2 },
    ]);
    t.match(await output(asAcme('records')), /^Agent\/7 +nhe-1 +2 +0$/m);

    let growing = true;
    const writers = range(3, async (chain) => {
      while (growing) await acme.append(`live${chain}`, event());
    });
    await until(async () => (await acme.proof('live2', 1)).status === 200);
    const exported = await asAcme('export', out);
    growing = false;
    await Promise.all(writers);
    t.match(exported, { code: 0, stdout: /of 6 chains. Audited offline: verified/ });
    await Promise.all([log, ...witnesses].map((server) => server.stop()));

    const shown = await output(asAuditor('proof', 'verify', proof, '--chain', 'Agent/7'));
    t.match(
      shown,
      /^valid: record 1 of[^]*Cosigned by a .*, b [^]*model +model-1[^]*token_count +40[^]*Record 2\n[^]*capture_mode +action/,
    );
    t.equal((await asAuditor('proof', 'verify', proof, '--chain', 'orders')).code, 1);
    const audit = () => asAuditor('audit', out, '--bundle', join(out, 'bundle.cbor'), '--json');
    t.match(await audit(), { code: 0 });
    const everything = [proof, ...readdirSync(out).map((name) => join(out, name))]
      .map((path) => readFileSync(path, 'latin1'))
      .join();
    t.notMatch(everything, /secret plan|refund\(7\)/);
    t.notMatch(
      JSON.stringify(log.logs),
      /secret plan|Agent|orders|task_1|alog1_/,
      'nor is a record, a name or a token in its log',
    );
    rmSync(join(out, 'orders.jsonl'));
    t.equal(JSON.parse((await audit()).stdout).reason, 'missing-chain');
  },
);

t.test('append says where a file goes wrong, and a second run appends nothing twice', async (t) => {
  const stack = await startStack(t, { witnesses: [] });
  const writer = await member(stack.log, { scopes: ['append', 'read', 'admin'] });
  const run = as(stack, writer);
  const file = fileOf(range(1005, (n) => event(n === 1002 ? { event_type: 'deploy.done' } : {})));
  const failed = await run('append', file, '--chain', 'c');
  refuses(t, failed, /first 1000 records were appended[^]*at line 1003, "event_type"/, 1);
  const settings = JSON.parse(
    await output(run('settings', '--add-event-types', 'deploy.done', '--protect', 'note=30d')),
  );
  t.hasStrict(settings, {
    event_types: ['deploy.done'],
    protected_fields: [{ path: 'note', retention_seconds: 2_592_000 }],
  });
  await output(
    run('append', file, '--chain', 'c', '--idempotency-key', /--idempotency-key (\w+)/.exec(failed.stderr)[1]),
  );
  t.same(
    JSON.parse(await output(run('settings', '--protect', 'note'))),
    settings,
    'a retention stays unless it is given',
  );
  const vocabulary = fileOf(await output(run('settings', '--vocabulary')));
  const verified = await run(
    'verify',
    fileOf(await output(run('records', '--chain', 'c'))),
    '--chain',
    'c',
    '--trust-log',
    '--vocabulary',
    vocabulary,
  );
  t.match(verified, { code: 0, stdout: /1,005 read/ });
  refuses(t, await run('append', fileOf(jsonLines([event()]).slice(0, -9)), '--chain', 'c'), /middle of a record/, 1);
});

t.test('settings protects several fields at once', async (t) => {
  const stack = await startStack(t, { witnesses: [] });
  const run = as(stack, await member(stack.log, { scopes: ['admin'] }));
  const settings = JSON.parse(
    await output(run('settings', '--protect', 'note=1h', 'actor.email', '--protect', 'memo')),
  );
  t.same(settings.protected_fields, [
    { path: 'note', retention_seconds: 3600 },
    { path: 'actor.email', retention_seconds: null },
    { path: 'memo', retention_seconds: null },
  ]);
});

t.test('the way back', async (t) => {
  const stack = await startStack(t);
  const { log, witness } = stack;
  const [writer, backup, masterKey] = [await member(log), join(scratch(), 'backup'), join(log.folder, 'master.key')];
  await writer.appendNhe(
    's',
    range(2, () => entry({ content: 'kept' })),
  );
  await output(anchorlog(['backup', log.folder, '--out', backup, '--with-key']));
  const later = (await writer.appendNhe('s', entry({ content: 'lost' }))).json.records;
  const born = (await writer.append('new', event())).json.records;
  await writer.redact('s', 1);
  await log.stop();

  await t.test('the master key is needed, and is rotated even across a crash', async (t) => {
    const [{ value: wrapped }] = await rowsOf(log, 'k');
    const old = readFileSync(masterKey, 'utf8');
    t.notOk(readFileSync(backup).includes(JSON.parse(old).key), 'no backup has it');
    await (await MasterKey.read(masterKey)).beginRotation();
    const retired = /now in (\S+)\./.exec(await output(anchorlog(['rotate-master-key', log.folder])))[1];
    t.same(JSON.parse(readFileSync(retired)), JSON.parse(old));
    t.notOk(isOnDisk(log, wrapped));
    await whenReady(await log.start());
    t.equal((await writer.content('s', 2)).text, 'kept');
    await log.stop();

    const serve = () => anchorlog(['serve', log.folder, '--listen', '127.0.0.1:0']);
    renameSync(masterKey, `${masterKey}.new`);
    refuses(t, await serve(), /master key .* is missing/);
    t.notOk(existsSync(masterKey));
    writeFileSync(masterKey, old, { mode: 0o600 });
    refuses(t, await serve(), /is not the master key/);
    renameSync(`${masterKey}.new`, masterKey);
    t.teardown(() => renameSync(retired, masterKey));
  });

  await t.test('a restore says what is lost, and a writer can send its records again', async (t) => {
    rmSync(join(log.folder, 'store'), { recursive: true });
    t.match(await anchorlog(['restore', backup, log.folder]), { code: 0, stderr: /token confirm/ });
    t.match(await anchorlog(['recover', log.folder, '--from', witness.url]), {
      code: 3,
      stderr: /"s" of the tenant acme has lost its records 3 to 3[^]*1 chain began among the recovered leaves/,
    });
    await whenReady(await confirmTokens(await log.start()));
    await until(() => log.logs.some(({ msg }) => /set back/.test(msg)), 'the warning');
    const restores = (await writer.records('_events.2')).filter(({ event_type }) => event_type === 'store.restored');
    t.match(restores, [{ sequence: 1, details: { lost: [{ chain: '_events' }] } }, { action: { resource: 'store' } }]);
    isProblem(t, await writer.content('s', 1), 409, 'content-locked');

    for (const ask of [writer.appendNhe('s', entry()), writer.append('new', event())])
      isProblem(t, await ask, 409, 'records-lost');
    t.equal((await writer.appendNhe('s', later)).status, 200);
    t.equal((await writer.append('new', born)).status, 200);
    // A lost event may have protected a field, which a new record would then hold in clear for good.
    isProblem(t, await writer.appendNhe('s', entry()), 409, 'content-locked');
    await log.stop();
    await output(anchorlog(['unlock-content', log.folder, '--tenant', 'acme']));
    await whenReady(await log.start());
    t.equal((await writer.appendNhe('s', entry())).status, 200);
    t.equal((await writer.append('new', event())).status, 200);
    isProblem(t, await writer.content('s', 3), 410, 'erased');
    t.match(await as(stack, writer)('verify', fileOf((await writer.read('s')).text), '--chain', 's'), {
      code: 0,
      stdout: /4 read/,
    });
    await log.stop();
  });

  await t.test('fsck finds what is damaged, and mends what can be', async (t) => {
    const fsck = (...args) => anchorlog(['fsck', log.folder, ...args]);
    const spoil = async (kind, change) => {
      const [{ key }] = await rowsOf(log, kind);
      await inStore(log, (store) => damage(store, key, change));
    };
    t.match(await fsck(), { code: 0, stdout: /^sound[^]*"_events" of the tenant acme has lost/ });
    await spoil('q', () => undefined);
    await spoil('v', flipped);
    t.match(await fsck(), { code: 1, stdout: /--repair can/ });
    t.match(await fsck('--repair'), { code: 0, stdout: /^repaired/ });
    t.match(await fsck(), { code: 0, stdout: /^sound/ });
    await spoil('r', flipped);
    t.match(await fsck('--repair'), { code: 1, stdout: /record 1 is missing or damaged/ });
  });
});
