import { hash } from 'node:crypto';
import { chmodSync, cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { KEY_ID, SECRET, standInBucket, whenCopied } from '../../support/bucket.js';
import { refuses } from '../../support/cli.js';
import { anchorlog, ROOT, run, scratch, serve, until } from '../../support/commands.js';
import { api, range } from '../../support/log-harness.js';
import { editJson, makeLog, startStack } from '../../support/servers.js';

const serving = ({ folder }) => ['serve', folder, '--listen', '127.0.0.1:0'];

t.test('a bucket that hangs delays no write and no stop, and is caught up after a restart', async (t) => {
  const bucket = await standInBucket(t);
  const config = { bucket: { ...bucket.config, prefix: 'logs/a', timeout_seconds: 86_400 } };
  const url = `${bucket.url}/logs/a`;
  const { log, token, env } = await startStack(t, { config });
  const { entries, metric } = api(log, token);
  await entries(range(300, String));
  await whenCopied(url, 300);

  let isHeld = false;
  bucket.before = ({ method }) => method === 'PUT' && (isHeld = true) && new Promise(() => {});
  t.equal((await entries(range(300, (at) => `b${at}`))).status, 200);
  await until(() => isHeld);
  t.equal((await entries(['last'])).status, 200);
  t.equal(await metric('anchorlog_bucket_lag'), 301);
  t.has(await log.stop(), { code: 0 });

  Object.assign(bucket, { before: undefined, written: [] });
  await log.start();
  await until(async () => (await whenCopied(url, 601)) && (await metric('anchorlog_bucket_lag')) === 0);
  t.equal(await metric('anchorlog_bucket_failing'), 0);
  t.notOk(bucket.written.some(({ key }) => key.endsWith('/000')));
  t.has(await anchorlog(['fsck', url], { env }), { code: 0 });
  t.notMatch(JSON.stringify(log.logs), new RegExp(`${KEY_ID}|${SECRET}`));
});

t.test('a private log needs to be told that its bucket is private too', async (t) => {
  const bucket = await standInBucket(t);
  const log = await makeLog(t, { config: { bucket: bucket.config, read_token_sha256: hash('sha256', 'token') } });
  refuses(t, await anchorlog(serving(log)), /read token does not guard its bucket/);
  t.same(bucket.requests, []);
  editJson(join(log.folder, 'config.json'), { bucket: { ...bucket.config, private: true } });
  await log.start();
  await whenCopied(bucket.url, 0);
  t.match(bucket.objects.get('checkpoint').headers['cache-control'], /^private, /);
});

t.test('wrong settings and credentials are refused at start, and never quoted', async (t) => {
  const { config } = await standInBucket(t);
  const log = await makeLog(t);
  const refusesWith = async (changes, cause) => {
    editJson(join(log.folder, 'config.json'), { bucket: { ...config, ...changes } });
    const result = await anchorlog(serving(log));
    refuses(t, result, cause);
    t.notMatch(result.stdout + result.stderr, SECRET);
  };
  await refusesWith({ prefix: '../up' }, /"bucket.prefix"/);
  await refusesWith({ endpoint: config.endpoint.replace('//', `//user:${SECRET}@`) }, /"bucket.endpoint"/);
  writeFileSync(join(log.folder, 'swapped.json'), JSON.stringify({ version: 1, [SECRET]: KEY_ID }), { mode: 0o600 });
  await refusesWith({ credentials_file: 'swapped.json' }, /swapped.json is not \{"version"/);
  chmodSync(config.credentials_file, 0o604);
  await refusesWith({}, /chmod 600/);
});

t.test('without the S3 client, only a log with a bucket fails', async (t) => {
  const root = scratch();
  for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(root, name), { recursive: true });
  mkdirSync(join(root, 'node_modules'));
  for (const name of readdirSync(join(ROOT, 'node_modules')).filter((name) => name !== '@aws-sdk')) {
    symlinkSync(join(ROOT, 'node_modules', name), join(root, 'node_modules', name));
  }
  const program = join(root, 'dist/src/cli/main.js');
  const log = await makeLog(t);
  t.has(await (await serve(t, program, log.folder)).stop(), { code: 0 });
  editJson(join(log.folder, 'config.json'), { bucket: (await standInBucket(t)).config });
  refuses(t, await run(program, serving(log)), /needs the package @aws-sdk\/client-s3/);
});
