import { chmodSync, cpSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { initLog, readLogFolder } from '../../dist/src/log/folder.js';
import { parseAddress } from '../../dist/src/service/config.js';
import { anchorlog, output, scratch } from '../support/commands.js';
import { editJson, makeLog, makeToken, ORIGIN, whenReady } from '../support/servers.js';

const FILES = ['log.key', 'operator.token', 'config.json', 'policy'];
const serve = ({ folder }, port = 0) => anchorlog(['serve', folder, '--listen', `127.0.0.1:${port}`]);

function isRefused(t, { code, stderr }, cause) {
  t.match(
    { code, stderr, lines: stderr.trim().split('\n').length },
    { code: 2, stderr: cause, lines: 1 },
    cause.source,
  );
}

t.test('init keeps secrets to their owner, and never overwrites', async (t) => {
  const folder = join(scratch(), 'log');
  const vkey = await output(anchorlog(['init', folder, '--origin', ORIGIN]));
  const read = () => FILES.map((name) => readFileSync(join(folder, name), 'utf8'));
  const before = read();
  t.equal(before[3], `log ${vkey}\nquorum none\n`);
  for (const name of ['log.key', 'operator.token', 'store'])
    t.equal(statSync(join(folder, name)).mode & 0o077, 0, name);
  isRefused(t, await anchorlog(['init', folder, '--origin', 'another']), /never overwrites/);
  chmodSync(join(folder, 'log.key'), 0o440);
  t.equal(
    await output(anchorlog(['init', folder, '--origin', ORIGIN])),
    vkey,
    'again, with a key as a secret is mounted',
  );
  t.strictSame(read(), before);
  rmSync(join(folder, 'store'), { recursive: true });
  isRefused(t, await anchorlog(['init', folder, '--origin', ORIGIN]), /never overwrites/);
  await t.rejects(initLog(scratch(), 'has space'), /the origin must be/);
});

t.test('files saved with a byte order mark and CRLF serve, but only once at a time', async (t) => {
  const log = await makeLog(t);
  for (const path of FILES.map((name) => join(log.folder, name))) {
    writeFileSync(path, `\ufeff${readFileSync(path, 'utf8').replaceAll('\n', '\r\n')}`);
  }
  await whenReady(await log.start());
  isRefused(t, await serve(log), /is locked/);
  isRefused(t, await serve(await makeLog(t), log.port), /cannot listen on .*already in use/);
  t.match(await makeToken(log, 'acme'), /^alog1_/, 'the first still writes');
});

t.test('a bad config or key is refused with its file and cause', async (t) => {
  const { folder } = await makeLog(t);
  const edit = (changes) => (path) => editJson(path, changes);
  for (const [name, spoil, cause] of [
    ['config.json', edit({ pool_item: 5 }), /pool_item/],
    ['config.json', edit({ pool_items: 5 }), /"pool_items"/],
    ['config.json', edit({ heartbeat_seconds: 0 }), /"heartbeat_seconds"/],
    ['config.json', edit({ listen: 'localhost:70000' }), /HOST:PORT/],
    ['config.json', edit({ version: 2 }), /version 1/],
    ['config.json', (path) => writeFileSync(path, '{'), /not valid JSON/],
    ['config.json', (path) => writeFileSync(path, readFileSync(path, 'utf8'), 'utf16le'), /UTF-16/],
    ['config.json', rmSync, /no such file/],
    ['log.key', edit({ seed: Buffer.alloc(32).toString('base64') }), /does not give its vkey/],
    ['log.key', edit({ seed: Buffer.alloc(31).toString('base64') }), /"seed"/],
    ['log.key', (path) => chmodSync(path, 0o604), /chmod 600/],
  ]) {
    const path = join(folder, name);
    const content = readFileSync(path);
    spoil(path);
    await t.rejects(readLogFolder(folder), { message: new RegExp(`${name}.*${cause.source}`) }, cause.source);
    writeFileSync(path, content);
  }
});

t.test('serve refuses a policy or a store that does not go with the key', async (t) => {
  const [log, other] = [await makeLog(t), await makeLog(t)];
  const [policy, store] = [join(log.folder, 'policy'), join(log.folder, 'store')];
  writeFileSync(policy, `log ${other.vkey}\nquorum none\n`);
  isRefused(t, await serve(log), /does not list this log/);
  writeFileSync(policy, `log ${log.vkey}\nquorum none\n`);

  rmSync(store, { recursive: true });
  isRefused(t, await serve(log), /a used key must not start on an empty one/);
  cpSync(join(other.folder, 'store'), store, { recursive: true });
  isRefused(t, await serve(log), /belongs to another key/);
});

t.test('an address with no host is on loopback', async (t) => {
  for (const text of ['7300', ':7300']) t.strictSame(parseAddress(text), { host: '127.0.0.1', port: 7300 });
  t.strictSame(parseAddress('[::1]:0'), { host: '::1', port: 0 });
  for (const text of ['', 'localhost', '::1:80']) t.throws(() => parseAddress(text), /HOST:PORT/);
});
