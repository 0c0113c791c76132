import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { readTokenFile } from '../../dist/src/files/token-file.js';
import { hashToken } from '../../dist/src/log/auth/tokens.js';
import { LOG_VARIABLES, readLogFolder } from '../../dist/src/log/folder.js';
import { withPassword } from '../../dist/src/service/engine.js';
import { readConfig, variablesOf } from '../../dist/src/service/environment.js';
import { WITNESS_VARIABLES } from '../../dist/witness/folder.js';
import { settingRows } from '../docs/generate/config.js';
import { fullOnly } from '../runner/modes.js';
import { fileOf } from '../support/cli.js';
import { ANCHORLOG, anchorlog, output, scratch, serve, WITNESS, witnessCommand } from '../support/commands.js';
import { inNewSchema, needsPostgres, startPostgres } from '../support/postgres.js';
import { call, editJson, makeLog, ORIGIN, twinOf, whenReady } from '../support/servers.js';

const prefixed = (values, prefix = 'ANCHORLOG_LOG_') =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + name, value]));
const levelLog = (t) => makeLog(t, { database: null });
const refuses = (t, { code, stderr }, cause) => t.match({ code, stderr }, { code: 2, stderr: cause }, cause.source);

function secretFile(text, mode = 0o440) {
  const path = fileOf(text);
  chmodSync(path, mode);
  return path;
}

/** Moves a file out of a folder, and gives its new path. */
function mounted(folder, name) {
  const path = join(scratch(), name);
  renameSync(join(folder, name), path);
  return path;
}

t.test('every documented setting has a variable of its own', async (t) => {
  for (const { prefix, schema, others } of [LOG_VARIABLES, WITNESS_VARIABLES]) {
    const names = [...variablesOf(prefix, schema).map(({ name }) => name), ...others.map((name) => prefix + name)];
    t.equal(new Set(names).size, names.length, 'no two share a name');
    const keys = settingRows(schema).flatMap(([key]) => (key.includes('NAME') ? [] : key.replaceAll('`', '')));
    const wanted = keys.map((key) => prefix + key.replaceAll('.', '_').toUpperCase());
    t.strictSame(
      wanted.filter((name) => !names.includes(name)),
      [],
    );
  }
});

t.test('variables win over the file, which may be absent', async (t) => {
  const { folder } = await levelLog(t);
  editJson(join(folder, 'config.json'), { limits: { connections: 7, reads_at_once: 3 }, pool_items: 20_000 });
  const env = prefixed({
    LISTEN: '8000',
    LIMITS_CONNECTIONS: ' 9\n',
    TENANT_SHARE: '0.25',
    QUOTA_READS: 'null',
    RATE_LIMIT: '{"items": 1, "per_seconds": 2}',
    RATE_LIMIT_ITEMS: '5',
    TENANTS: '{"acme-1": {"quota_reads": 4}}',
    BUCKET_NAME: '123',
    BUCKET_PATH_STYLE: 'true',
    READ_TOKEN_FILE: secretFile('\ufeffreader\r\n'),
    // What Kubernetes sets for a Service of this name.
    PORT: 'tcp://127.0.0.1:7300',
    PORT_7300_TCP_ADDR: '127.0.0.1',
    SERVICE_PORT_HTTP: '7300',
  });
  const others = { ANCHORLOG_POLICY: 'p', ANCHORLOG_TENANT: 'acme', ANCHORLOG_WITNESS_MODE: 'mirror' };
  t.hasStrict((await readLogFolder(folder, { ...env, ...others })).config, {
    listen: '8000',
    pool_items: 20_000,
    limits: { connections: 9, reads_at_once: 3 },
    tenant_share: 0.25,
    quota_reads: null,
    rate_limit: { items: 5, per_seconds: 2 },
    tenants: { 'acme-1': { quota_reads: 4 } },
    bucket: { name: '123', path_style: true },
    read_token_sha256: hashToken('reader'),
  });
  t.hasStrict(await readConfig(scratch(), WITNESS_VARIABLES, { ANCHORLOG_WITNESS_MODE: 'mirror' }), { mode: 'mirror' });
  await t.rejects(
    readConfig(scratch(), WITNESS_VARIABLES, { ANCHORLOG_WITNESS_LISTEN: '1' }),
    /^ANCHORLOG_WITNESS_MODE must be set.*config\.json/,
  );
});

t.test('a bad variable is refused by its name, and its value is not repeated', async (t) => {
  const { folder } = await levelLog(t);
  for (const [env, cause] of [
    [prefixed({ POOL_ITEMS: 'hunter2' }), /^ANCHORLOG_LOG_POOL_ITEMS is wrong: expected JSON/],
    [prefixed({ POOL_ITEMS: '5' }), /^ANCHORLOG_LOG_POOL_ITEMS is wrong: Too small/],
    [prefixed({ LOG_LEVEL: 'hunter2' }), /^ANCHORLOG_LOG_LOG_LEVEL is wrong: .*"debug"/],
    [prefixed({ READ_TOKEN_SHA256: '' }), /^ANCHORLOG_LOG_READ_TOKEN_SHA256 is wrong/],
    [prefixed({ READ_TOKEN_FILE: 'hunter2' }), /^ANCHORLOG_LOG_READ_TOKEN_FILE is wrong: expected the absolute/],
    [prefixed({ READ_TOKEN_FILE: secretFile('') }), /^ANCHORLOG_LOG_READ_TOKEN_FILE: .* must hold one token/],
    [prefixed({ READ_TOKEN_FILE: secretFile('hunter2', 0o444) }), /^ANCHORLOG_LOG_READ_TOKEN_FILE: .* open to other/],
    [prefixed({ READ_TOKEN_FILE: '/none', READ_TOKEN_SHA256: '0'.repeat(64) }), /are both set/],
    [prefixed({ TENANTS: '{"a": {"quota_reads": "hunter2"}}' }), /^"a.quota_reads" in ANCHORLOG_LOG_TENANTS is wrong/],
    [prefixed({ TLS_CERT_FILE: '/cert' }), /^ANCHORLOG_LOG_TLS_KEY_FILE must be set/],
    [prefixed({ KEY_FILE: 'hunter2' }), /^ANCHORLOG_LOG_KEY_FILE is wrong: expected the absolute/],
    ...['MASTER_KEY', 'TLS_KEY', 'TLS_CERT', 'BUCKET_CREDENTIALS'].map((name) => [
      prefixed({ [`${name}_FILE`]: 'hunter2' }),
      new RegExp(`^ANCHORLOG_LOG_${name}_FILE is wrong: expected the absolute`),
    ]),
    [prefixed({ KEY_FILE: `/${'hunter2'.repeat(6)}=` }), /^ANCHORLOG_LOG_KEY_FILE is wrong/],
    [prefixed({ TLS: '{"cert_file": "c", "key_file": "a\\nhunter2"}' }), /^"key_file" in ANCHORLOG_LOG_TLS is wrong/],
    [prefixed({ KEYFILE: 'hunter2' }), /^ANCHORLOG_LOG_KEYFILE is not a variable/],
    [prefixed({ PORT: '8000' }), /^ANCHORLOG_LOG_PORT is not a variable/],
    [{ ANCHORLOG_LOG_LEVEL: 'debug' }, /did you mean ANCHORLOG_LOG_LOG_LEVEL\?/],
    [{ ANCHORLOG_LISTEN: '8000' }, /did you mean ANCHORLOG_LOG_LISTEN\?/],
    [{ anchorlog_log_listen: '8000' }, /did you mean ANCHORLOG_LOG_LISTEN\?/],
  ]) {
    const { message } = await readLogFolder(folder, env).catch((error) => error);
    t.match(message, cause);
    t.notMatch(message, /hunter2/);
  }
  editJson(join(folder, 'config.json'), { pool_items: 5 });
  await t.rejects(readLogFolder(folder, prefixed({ LISTEN: '1' })), /config\.json: "pool_items" in the file is wrong/);
});

t.test('a secret in the place of its file is not repeated by a setting, a URL or a flag', async (t) => {
  const { folder, operatorToken } = await levelLog(t);
  editJson(join(folder, 'config.json'), { master_key_file: '{"version": 1, "key": "hunter2"}' });
  const errors = await Promise.all(
    [
      readLogFolder(folder, {}),
      withPassword(folder, 'postgres://u@127.0.0.1/d?password_file=hunter2'),
      readTokenFile(operatorToken),
    ].map((reading) => reading.catch(({ message }) => message)),
  );
  t.match(errors, [/"master_key_file".*not its content/, /password_file is not the path/, /looks like a secret/]);
  t.notMatch(errors.join(), /hunter2|alog1_/);
});

t.test("a pod's backup says which settings it lacks, and restores with them", fullOnly, async (t) => {
  const { folder } = await levelLog(t);
  const config = mounted(folder, 'config.json');
  const env = prefixed({ OPERATOR_TOKEN_FILE: join(folder, 'operator.token') });
  const [backup, restored] = [join(scratch(), 'backup'), scratch()];
  await output(anchorlog(['backup', folder, '--out', backup, '--with-key'], { env }));
  const restore = (to, options) => anchorlog(['restore', backup, to, '--nothing-signed-since'], options);
  refuses(t, await restore(restored), /has no config\.json.*ANCHORLOG_LOG_OPERATOR_TOKEN_FILE/);
  cpSync(config, join(restored, 'config.json'));
  await output(restore(restored));
  await output(restore(scratch(), { env }));
});

t.test('a mounted key from before the end of a rotation is called out of date', fullOnly, async (t) => {
  const { folder } = await levelLog(t);
  await output(anchorlog(['rotate-key', folder]));
  const secret = scratch();
  for (const name of ['log.key', 'log.next.key']) cpSync(join(folder, name), join(secret, name));
  await output(anchorlog(['rotate-key', folder, '--finish']));
  const env = prefixed({ KEY_FILE: join(secret, 'log.key') });
  refuses(t, await anchorlog(['serve', folder, '--listen', '0'], { env }), /mounted .* is out of date/);
  t.match(await anchorlog(['doctor', folder], { env }), {
    code: 1,
    stdout: /^failed +store: .*mounted .* out of date/m,
  });
});

t.test('a database that wants a password, is in use or is lost is reported as such', needsPostgres, async (t) => {
  const postgres = await startPostgres(t);
  await postgres.sql("CREATE ROLE guarded LOGIN PASSWORD 'p'");
  const rules = await postgres.sql('SHOW hba_file');
  writeFileSync(rules, `host all guarded all scram-sha-256\n${readFileSync(rules, 'utf8')}`);
  await postgres.sql('SELECT pg_reload_conf()');
  const folder = scratch();
  const init = (url, options) => anchorlog(['init', folder, '--origin', ORIGIN, '--store', url], options);
  const guarded = postgres.url.replace('test@', 'guarded@');
  const failures = [
    await init(guarded, { fresh: true }),
    await witnessCommand(['init', scratch(), '--name', 'w', '--store', guarded]),
  ];
  for (const failure of failures) t.match(failure, { code: 2, stdout: /^$/, stderr: /add \?password_file=/ });
  t.notMatch(readFileSync(join(dirname(rules), '../server.log'), 'utf8'), /timeout/, 'it does not wait for the server');

  t.equal(await output(init(postgres.url)), await output(init(postgres.url)));
  const pod = await twinOf(t, { folder }).start();
  refuses(t, await anchorlog(['backup', folder, '--out', join(scratch(), 'b')]), /such as a pod's, run this command/);
  await pod.stop();
  t.match((await anchorlog(['doctor', folder])).stdout, /^ok +store.*\nok +master key/m);
  await postgres.sql('DROP SCHEMA anchorlog CASCADE');
  t.match(await init(postgres.url), { code: 2, stdout: /^$/, stderr: /there is no store.*recover/ });
  t.match(await anchorlog(['doctor', folder]), { code: 1, stdout: /^failed +store: there is no store.*\n.*recover/m });
});

t.test('init, when repeated, finishes an unused folder, and makes up nothing for a used one', async (t) => {
  const log = await levelLog(t);
  const init = (folder = log.folder, env) => anchorlog(['init', folder, '--origin', ORIGIN], { env });
  const copy = join(scratch(), 'copy');
  cpSync(log.folder, copy, { recursive: true });
  refuses(t, await init(copy), /master\.key is missing: put it back/);
  t.equal(await output(init()), log.vkey);
  t.ok(existsSync(join(log.folder, 'master.key')));

  await whenReady(await log.start());
  await call(`${log.url}/v1/tokens`, { token: log.operatorToken, json: { tenant: 'acme', scopes: ['anchor'] } });
  await log.stop();
  const env = prefixed({ MASTER_KEY_FILE: mounted(log.folder, 'master.key') });
  refuses(t, await init(), /master\.key is missing: put it back/);
  t.equal(await output(init(log.folder, env)), log.vkey);
  rmSync(join(log.folder, 'policy'));
  refuses(t, await init(log.folder, env), /policy is missing: put it back/);
});

t.test('a mounted key never gets a new store', async (t) => {
  const env = prefixed({
    KEY_FILE: mounted((await levelLog(t)).folder, 'log.key'),
    OPERATOR_TOKEN_FILE: secretFile('t'),
  });
  const folder = scratch();
  refuses(t, await anchorlog(['init', folder, '--origin', ORIGIN], { env }), /KEY_FILE is set, but a store is only/);
  refuses(t, await anchorlog(['serve', folder, '--listen', '0'], { env }), /used key must not start on an empty one/);
  const witness = { ANCHORLOG_WITNESS_KEY_FILE: env.ANCHORLOG_LOG_KEY_FILE };
  refuses(t, await witnessCommand(['init', folder, '--name', 'w'], { env: witness }), /KEY_FILE is set, but a store/);
  t.strictSame(readdirSync(folder), []);
});

t.test('the other commands find a mounted key and policy, and leave them there', fullOnly, async (t) => {
  const { folder, vkey } = await levelLog(t);
  const key = secretFile(readFileSync(mounted(folder, 'log.key')));
  const env = prefixed({ KEY_FILE: key, POLICY_FILE: mounted(folder, 'policy') });
  const command = (...args) => output(anchorlog(args, { env }));
  const [backup, restored, evidence] = ['backup', 'restored', 'evidence'].map((name) => join(scratch(), name));
  await command('backup', folder, '--out', backup);
  t.ok(readFileSync(backup, 'utf8').includes(vkey), 'the backup has the policy');
  await command('restore', backup, restored, '--nothing-signed-since');
  t.strictSame(readdirSync(restored).sort(), ['config.json', 'store']);

  const next = await command('rotate-key', restored);
  await command('rotate-key', restored, '--finish');
  t.equal(JSON.parse(readFileSync(key, 'utf8')).vkey, next);
  await whenReady(await serve(t, ANCHORLOG, restored, { env }));
  t.match(await command('evidence', evidence, '--log-dir', restored), /^All \d+ tests passed/, 'on a scratch log');
  t.ok(readFileSync(join(evidence, 'evidence.json'), 'utf8').includes(next), 'and it describes the real one');
});

t.test(
  'a witness runs from a mounted key and the database that init filled, and no other',
  needsPostgres,
  async (t) => {
    const { url } = await startPostgres(t);
    const [first, folder, store] = [scratch(), scratch(), inNewSchema(url)];
    const settings = (values) => ({ env: prefixed({ MODE: 'checkpoint', ...values }, 'ANCHORLOG_WITNESS_') });
    const vkey = await output(witnessCommand(['init', first, '--name', 'w'], settings({ STORE: store })));
    const KEY_FILE = secretFile(readFileSync(join(first, 'witness.key')));
    const options = settings({ KEY_FILE, STORE: store, ABOUT: 'Run by us.' });
    const witness = await serve(t, WITNESS, folder, options);
    await output(witnessCommand(['add-log', folder, (await levelLog(t)).vkey], options));
    const { text } = await call(`${witness.url}/about`);
    for (const part of [vkey, 'Run by us.']) t.ok(text.includes(part), part);

    const empty = settings({ KEY_FILE, STORE: inNewSchema(url) });
    const refusal = /ANCHORLOG_WITNESS_STORE: there is no store.*make a new witness.*init --store/;
    refuses(t, await witnessCommand(['serve', scratch(), '--listen', '0'], empty), refusal);
    refuses(t, await witnessCommand(['init', first, '--name', 'w'], empty), refusal);
    const open = settings({ KEY_FILE, STORE: `${store}&password_file=${secretFile('hunter2', 0o644)}` });
    refuses(t, await witnessCommand(['serve', scratch(), '--listen', '0'], open), /is open to other users/);
  },
);
