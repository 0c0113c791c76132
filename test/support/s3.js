import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fullOnly } from '../runner/modes.js';
import { bucketSetting, KEY_ID, SECRET } from './bucket.js';
import { launch, scratch, until } from './commands.js';

const WEED = process.env.ANCHORLOG_TEST_WEED;
const BUCKET = 'audit-log';
const PARTS = ['master', 'volume', 'filer', 's3'];
const PORT_FLAGS = PARTS.flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);

/** For tap's `skip`: why the tests on a real S3 server cannot run, or false. */
export const NO_S3 = fullOnly.skip || (!WEED && "ANCHORLOG_TEST_WEED does not name SeaweedFS's weed program");

async function freePorts(names) {
  const servers = names.map(() => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = Object.fromEntries(names.map((name, at) => [name, servers[at].address().port]));
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** A SeaweedFS of its own on loopback. Gives the `bucket` setting for an empty bucket, and the URL where anyone reads it. */
export async function startS3(t) {
  const folder = scratch();
  const identities = [
    {
      name: 'log',
      credentials: [{ accessKey: KEY_ID, secretKey: SECRET }],
      actions: ['Admin', 'Read', 'Write', 'List'],
    },
    { name: 'anonymous', actions: ['Read'] },
  ];
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities }));
  const ports = await freePorts(PORT_FLAGS);
  const flags = {
    ...ports,
    dir: folder,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.peers': 'none',
    'master.volumeSizeLimitMB': 256,
    'volume.max': 32,
    'volume.minFreeSpace': '200MiB',
    filer: true,
    'filer.localSocket': join(folder, 'filer.sock'),
    s3: true,
    's3.config': join(folder, 's3.json'),
    's3.iam': false,
    's3.localSocket': join(folder, 's3.sock'),
    's3.port.iceberg': 0,
  };
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  // It would take settings from the environment and the home folder.
  const child = launch('env', ['-i', `HOME=${folder}`, WEED, '-logtostderr', 'server', ...args], { cwd: folder });
  let lastWords = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => (lastWords = (lastWords + chunk).slice(-2000)));
  }
  const ended = once(child, 'close');
  t.teardown(async () => {
    child.kill('SIGKILL');
    await ended;
    // No flag moves these.
    for (const part of PARTS) rmSync(`/tmp/seaweedfs-${part}-grpc-${ports[`${part}.port.grpc`]}.sock`, { force: true });
  });

  const config = bucketSetting(`http://127.0.0.1:${ports['s3.port']}`, BUCKET);
  const { CreateBucketCommand, S3Client } = await import('@aws-sdk/client-s3');
  const client = new S3Client({
    endpoint: config.endpoint,
    region: config.region,
    forcePathStyle: true,
    credentials: { accessKeyId: KEY_ID, secretAccessKey: SECRET },
    defaultsMode: 'standard',
  });
  await until(() => {
    if (child.exitCode !== null) throw new Error(`weed ended: ${lastWords}`);
    return client.send(new CreateBucketCommand({ Bucket: BUCKET })).catch(() => false);
  }, 'the S3 server').finally(() => client.destroy());
  return { config, url: `${config.endpoint}/${BUCKET}` };
}
