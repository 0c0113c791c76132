import { Registry } from 'prom-client';
import t from 'tap';
import { parseCheckpoint } from '../../../dist/proofs/tlog/checkpoint.js';
import { formatTilePath, isTileInTree, parseTilePath } from '../../../dist/proofs/tlog/tiles.js';
import { openBucketCopy } from '../../../dist/src/log/bucket/open.js';
import { bucketSchema } from '../../../dist/src/log/bucket/settings.js';
import { fullTiles, partialTiles } from '../../../dist/src/log/bucket/tiles.js';
import { checkTiles } from '../../../dist/src/tree/check-tiles.js';
import { KEY_ID, SECRET, standInBucket, whenCopied } from '../../support/bucket.js';
import { until } from '../../support/commands.js';
import { openLog, range } from '../../support/log-harness.js';
import { makeLog } from '../../support/servers.js';

const never = new Promise(() => {});
const isCheckpointPut = ({ method, key }) => method === 'PUT' && key === 'checkpoint';
const checkpointsIn = ({ written }) =>
  written.filter(({ key }) => key === 'checkpoint').map(({ body }) => parseCheckpoint(String(body)).size);

async function newLog(t, size, { origin, word = 'entry' } = {}) {
  const running = await openLog(t, await makeLog(t, { origin }));
  const growTo = async (end) => {
    const start = running.log.tree.size;
    if (end > start) await running.entries(range(end - start, (at) => `${word} ${start + at}`));
    return until(() => running.log.publication.current?.size === end && running.log.publication.current);
  };
  await growTo(size);
  return { ...running, growTo };
}

async function startCopy(t, log, bucket, { leads = () => true, ...settings } = {}) {
  const lines = [];
  const note = (...args) => lines.push(JSON.stringify(args));
  const config = { bucket: bucketSchema.parse({ ...bucket.config, ...settings }) };
  const parts = { log, leads, logger: { info: note, warn: note }, metrics: new Registry() };
  const copy = await openBucketCopy('.', config, parts);
  t.teardown(() => copy.stop());
  copy.start();
  return Object.assign(copy, { lines });
}

/** Holds each checkpoint against only what was written before it. */
async function wasAlwaysWhole(t, { written }) {
  const files = new Map();
  const tile = async (id) => files.get(formatTilePath(id)) ?? Promise.reject(new Error(`no ${formatTilePath(id)}`));
  for (const { key, body } of written) {
    if (key === 'checkpoint') t.equal(await checkTiles({ tile }, parseCheckpoint(String(body))), undefined);
    files.set(key, body);
  }
}

t.test('the tiles between two sizes are those that the larger needs and the smaller does not', async (t) => {
  const neededAt = (size) =>
    [0, 1, 2, 3, 'entries'].flatMap((level) => {
      const count = Math.floor(size / 256 ** (level === 'entries' ? 0 : level));
      return range(Math.ceil(count / 256), (index) =>
        formatTilePath({ level, index, width: Math.min(256, count - 256 * index) }),
      );
    });
  const sizes = [0, 1, 255, 256, 257, 512, 65_535, 65_536, 65_537, 65_792, 131_073];
  for (const [at, from] of sizes.entries()) {
    const had = new Set(neededAt(from));
    for (const to of sizes.slice(at)) {
      const paths = [...fullTiles(from, to), ...partialTiles(from, to)].map(({ tile }) => formatTilePath(tile));
      const wanted = neededAt(to).filter((path) => !had.has(path));
      t.equal(paths.sort().join(), wanted.sort().join(), `${from} to ${to}`);
    }
  }
});

t.test('each checkpoint follows its tiles, and nothing is written twice', async (t) => {
  const [bucket, { log, growTo, get }] = [await standInBucket(t), await newLog(t, 0)];
  await startCopy(t, log, bucket);
  const sizes = [0, 1, 255, 256, 257, 1100];
  for (const size of sizes) t.equal((await growTo(size)).note, await whenCopied(bucket.url, size));
  t.same(checkpointsIn(bucket), sizes);
  t.equal(bucket.written.length, bucket.objects.size + sizes.length - 1);
  await wasAlwaysWhole(t, bucket);
  for (const [key, { body }] of bucket.objects) t.same(body, (await get(`/${key}`)).bytes, key);
});

t.test('what is stored and not published stays out', async (t) => {
  const [bucket, { log, growTo }] = [await standInBucket(t), await newLog(t, 300)];
  const publication = { current: log.publication.current };
  await growTo(900);
  await startCopy(t, { ...log, publication }, bucket);
  await whenCopied(bucket.url, 300);
  const beyond = [...bucket.objects.keys()].filter(
    (key) => key !== 'checkpoint' && !isTileInTree(parseTilePath(key), 300),
  );
  t.same(beyond, []);
  await wasAlwaysWhole(t, bucket);
});

t.test('checkpoints within the interval are left for later', async (t) => {
  const [bucket, { log, growTo }] = [await standInBucket(t), await newLog(t, 1)];
  const copy = await startCopy(t, log, bucket, { min_interval_seconds: 3600 });
  await whenCopied(bucket.url, 1);
  await growTo(5);
  const other = await standInBucket(t);
  await startCopy(t, log, other);
  await whenCopied(other.url, 5);
  await growTo(6).then(() => whenCopied(other.url, 6));
  t.same([checkpointsIn(bucket), copy.lag], [[1], 5]);
});

t.test('an outage is told once and without secrets, and the copy goes on where it stopped', async (t) => {
  const [bucket, { log }] = [await standInBucket(t), await newLog(t, 3000)];
  let refusals = 0;
  bucket.before = ({ key }) => key === 'tile/0/010' && ++refusals && [403, 'AccessDenied'];
  const copy = await startCopy(t, log, bucket);
  await until(() => refusals >= 3);
  t.same([copy.lag, copy.isFailing, checkpointsIn(bucket), copy.lines.length], [3000, true, [], 1]);
  t.match(copy.lines[0], 'cannot write tile/0/010: 403 AccessDenied');
  t.notMatch(copy.lines[0], new RegExp(`${KEY_ID}|${SECRET}|Signature`));

  bucket.before = undefined;
  await until(() => copy.lag === 0 && !copy.isFailing);
  t.match(copy.lines.slice(1), [/works again/]);
  t.equal(bucket.requests.filter((request) => request === 'PUT tile/entries/009').length, 1);
  await wasAlwaysWhole(t, bucket);
});

t.test('a hang holds few requests, and ends at the time-out', async (t) => {
  const [bucket, { log }] = [await standInBucket(t), await newLog(t, 5000)];
  bucket.before = ({ method }) => method === 'PUT' && never;
  const copy = await startCopy(t, log, bucket, { timeout_seconds: 1 });
  await until(() => copy.isFailing);
  t.match(copy.lines[0], 'no answer in 1 s');
  t.notOk(bucket.requests.includes('PUT tile/0/008'), 'no more than 16 were sent');
  bucket.before = undefined;
  await whenCopied(bucket.url, 5000);
  await wasAlwaysWhole(t, bucket);
});

t.test('a store that cannot be read for a while is an outage', async (t) => {
  const [bucket, { log }] = [await standInBucket(t), await newLog(t, 300)];
  log.tree.fullBundle = () => Promise.reject(new Error('the database is away'));
  const copy = await startCopy(t, log, bucket);
  await until(() => copy.isFailing);
  delete log.tree.fullBundle;
  await whenCopied(bucket.url, 300);
  await wasAlwaysWhole(t, bucket);
});

t.test('a bucket that was emptied is filled again', async (t) => {
  const [bucket, { log, growTo }] = [await standInBucket(t), await newLog(t, 600)];
  await startCopy(t, log, bucket);
  await whenCopied(bucket.url, 600);
  bucket.objects.clear();
  bucket.written.length = 0;
  await growTo(601).then(() => whenCopied(bucket.url, 601));
  await wasAlwaysWhole(t, bucket);
});

t.test('nothing is written over a checkpoint that is not of this tree', async (t) => {
  const { log } = await newLog(t, 10);
  const noteOf = async (...args) => (await newLog(t, ...args)).log.publication.current.note;
  const cases = [
    ['<html>', 'cannot be read as one'],
    [await noteOf(5, { origin: 'example.com/other' }), 'is of another log'],
    [await noteOf(5, { word: 'fork' }), 'is of another tree of size 5'],
    [await noteOf(11), 'has 11 leaves, and this log has 10'],
    [await noteOf(0), "bears another log's key"],
  ];
  for (const [note, why] of cases) {
    const bucket = await standInBucket(t);
    bucket.objects.set('checkpoint', { body: Buffer.from(note) });
    const copy = await startCopy(t, log, bucket);
    await until(() => copy.isFailing);
    await copy.stop();
    t.match(copy.lines[0], why);
    t.same([bucket.written, copy.lag], [[], 10]);
  }
});

t.test('a process copies only while it leads, and then looks at the bucket again', async (t) => {
  const [bucket, { log, growTo }] = [await standInBucket(t), await newLog(t, 10)];
  const turn = { leads: true, asked: 0 };
  const publication = { current: log.publication.current };
  const copy = await startCopy(t, { ...log, publication }, bucket, { leads: () => ++turn.asked && turn.leads });
  await until(() => copy.lag === 0);

  Object.assign(turn, { leads: false, asked: 0 });
  bucket.requests.length = 0;
  publication.current = await growTo(20);
  await until(() => turn.asked >= 3);
  t.same([bucket.requests, copy.lag], [[], 0]);

  await growTo(600);
  const other = await startCopy(t, log, bucket);
  await until(() => other.lag === 0).then(() => other.stop());
  bucket.requests.length = 0;
  turn.leads = true;
  await until(() => copy.lag === 0);
  t.same(bucket.requests, ['GET checkpoint'], 'it leaves a later checkpoint alone');
  publication.current = await growTo(601);
  await whenCopied(bucket.url, 601);
  t.same(checkpointsIn(bucket), [10, 600, 601]);
  await wasAlwaysWhole(t, bucket);
});

t.test('a lead that is lost among the tiles writes no checkpoint', async (t) => {
  const [bucket, { log }] = [await standInBucket(t), await newLog(t, 10)];
  let refused = 0;
  await startCopy(t, log, bucket, { leads: () => bucket.written.length === 0 || !++refused });
  await until(() => refused >= 3);
  t.same(checkpointsIn(bucket), []);
});

const RACES = [
  ['its checkpoint is on the way', true, isCheckpointPut],
  ['its tiles are on the way, at a server that heeds no condition', false, ({ key }) => key.startsWith('tile/0/')],
];
for (const [name, heedsConditions, isHeld] of RACES) {
  for (const before of [[], [5]]) {
    t.test(`one that is overtaken while ${name} sets nothing back, from [${before}]`, async (t) => {
      const [bucket, { log, growTo }] = [await standInBucket(t, { heedsConditions }), await newLog(t, 5)];
      if (before.length > 0) bucket.objects.set('checkpoint', { body: Buffer.from(log.publication.current.note) });
      const publication = { current: await growTo(10) };
      let release;
      bucket.before = (request) => !release && isHeld(request) && new Promise((resolve) => (release = resolve));
      const slow = await startCopy(t, { ...log, publication }, bucket);
      await until(() => release);
      await growTo(20);
      await startCopy(t, log, bucket);
      await whenCopied(bucket.url, 20);
      release();
      await until(() => slow.lag === 0);
      t.same(checkpointsIn(bucket), [20]);
    });
  }
}

t.test('a server that refuses conditions gets none', async (t) => {
  const [bucket, { log, growTo }] = [await standInBucket(t), await newLog(t, 1)];
  bucket.before = ({ headers }) => (headers['if-match'] || headers['if-none-match']) && [501, 'NotImplemented'];
  const copy = await startCopy(t, log, bucket);
  await whenCopied(bucket.url, 1);
  await growTo(2).then(() => whenCopied(bucket.url, 2));
  t.equal(copy.lines.filter((line) => line.includes('no conditional writes')).length, 1);
});
