import t from 'tap';
import { readCredentials } from '../../../dist/src/log/bucket/credentials.js';
import { openS3 } from '../../../dist/src/log/bucket/s3.js';
import { bucketSchema } from '../../../dist/src/log/bucket/settings.js';
import { whenCopied } from '../../support/bucket.js';
import { anchorRecords, chainOf, verifyJson } from '../../support/cli.js';
import { anchorlog, output } from '../../support/commands.js';
import { api, range } from '../../support/log-harness.js';
import { NO_S3, startS3 } from '../../support/s3.js';
import { call, startStack } from '../../support/servers.js';

t.test('a real S3 server', { skip: NO_S3 }, async (t) => {
  const { config, url: root } = await startS3(t);

  await t.test('serves a whole log, across a kill', async (t) => {
    const url = `${root}/logs/a`;
    const stack = await startStack(t, {
      witnesses: [{ mode: 'checkpoint' }],
      config: { bucket: { ...config, prefix: 'logs/a/' } },
    });
    const { entries } = api(stack.log, stack.token);
    const records = chainOf('ach_1', 10);
    await anchorRecords(stack, records, '--every', 1);
    await whenCopied(url, 10);
    await entries(range(100, (at) => String(at).padEnd(60_000)));
    await entries(range(1000, String));
    await stack.log.stop('SIGKILL');
    await stack.log.start();
    await whenCopied(url, 1110);

    const headersOf = async (path) => {
      const { headers } = await call(`${url}/${path}`);
      return [headers.get('Content-Type'), headers.get('Cache-Control')];
    };
    t.same(await headersOf('checkpoint'), ['text/plain; charset=utf-8', 'public, max-age=1, must-revalidate']);
    for (const path of ['tile/0/000', 'tile/1/000.p/4', 'tile/entries/004.p/86']) {
      t.same(await headersOf(path), ['application/octet-stream', 'public, max-age=31536000, immutable']);
    }
    const proof = (...args) => output(anchorlog(['proof', 'get', '--chain', 'ach_1', ...args], stack));
    t.equal(await proof('--log', url), await proof());

    await stack.log.stop();
    t.has(await anchorlog(['fsck', url], stack), { code: 0 });
    t.has(await verifyJson(stack, records, 'ach_1', '--scan', '--log', url), { code: 0, covered: 10 });
  });

  await t.test('replaces a checkpoint only if it is the one that was read', async (t) => {
    const credentials = await readCredentials(config.credentials_file);
    const { signal } = new AbortController();
    const open = async (changes, secrets = credentials) => {
      const bucket = await openS3(bucketSchema.parse({ ...config, ...changes }), secrets, console);
      t.teardown(() => bucket.close());
      return bucket;
    };
    const bucket = await open({});
    t.equal(await bucket.readCheckpoint(signal), undefined);
    await bucket.putCheckpoint('first', undefined, signal);
    await t.rejects(bucket.putCheckpoint('late', undefined, signal), /412/);
    const first = await bucket.readCheckpoint(signal);
    await bucket.putCheckpoint('second', first, signal);
    await t.rejects(bucket.putCheckpoint('late', first, signal), /412/);
    t.has(await bucket.readCheckpoint(signal), { note: 'second' });

    await t.rejects((await open({ name: 'absent' })).readCheckpoint(signal), /404 NoSuchBucket/);
    const mistyped = await open({}, { ...credentials, secretAccessKey: 'mistyped' });
    await t.rejects(mistyped.readCheckpoint(signal), /403 SignatureDoesNotMatch/);
  });
});
