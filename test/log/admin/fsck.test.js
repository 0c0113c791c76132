import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { originHash } from '../../../dist/proofs/tlog/checkpoint.js';
import { encodeBundle } from '../../../dist/proofs/tlog/entry-bundle.js';
import { checkPublished } from '../../../dist/src/service/admin/fsck-published.js';
import { checkLog } from '../../../dist/src/log/admin/fsck.js';
import { LOG_LAYOUT } from '../../../dist/src/log/log.js';
import { markWrite, readMark, repairMarkWrites } from '../../../dist/src/service/store-mark.js';
import { followedLogLayout } from '../../../dist/witness/followed-log.js';
import { refuses, tamperingProxy } from '../../support/cli.js';
import { anchorlog, witnessCommand } from '../../support/commands.js';
import { tagOf } from '../../support/log-harness.js';
import { contentOf, fill, inStore, keepStore, SWEPT_CHAIN } from '../../support/maintenance.js';
import { needsVectors, VECTORS } from '../../support/outside-vectors.js';
import { call, makeLog, ORIGIN, policyText, startStack, whenReady } from '../../support/servers.js';
import { damage, flipped } from '../../support/trees.js';

const stack = await startStack(t);
const { log, witness } = stack;
await fill(stack, 0, 600);
await log.stop();
const putBack = keepStore(log);
const sound = await contentOf(log);

const tag = Buffer.from(tagOf(SWEPT_CHAIN), 'hex');
const spoil = (key, change = flipped, server = log) => inStore(server, (store) => damage(store, key, change));
const remove = () => undefined;
/** The tail is laid out by commits, and a repair lays it out anew. */
const comparable = (entries) => entries.filter(({ key }) => !key.toString('latin1').startsWith('TE'));
t.beforeEach(putBack);

t.test('a sound log is left as it is', async (t) => {
  t.match(await anchorlog(['fsck', log.folder, '--repair']), { code: 0, stdout: `sound: ${ORIGIN}, 600 leaves\n` });
  t.same(await contentOf(log), sound);
  t.match(await checkLog((await makeLog(t)).folder, {}), { state: 'sound', size: 0 });
});

t.test('all that follows from the leaves is named, and rebuilt as it was', async (t) => {
  for (const [key, change, named] of [
    [LOG_LAYOUT.head(), flipped, /size and root is wrong/],
    [LOG_LAYOUT.tile(0, 1), flipped, /tile 1 of level 0 is wrong/],
    [LOG_LAYOUT.tile(1, 0), remove, /tile 0 of level 1 is missing/],
    [LOG_LAYOUT.hashPage(256, 1), flipped, /page of the index by hash is wrong/],
    [LOG_LAYOUT.run(tag, 511), flipped, /anchors of the tag/],
    [LOG_LAYOUT.tip(tag), remove, /latest anchor .* is missing/],
    [LOG_LAYOUT.roster(tag.subarray(0, 16), 3), remove, /roster/],
    [LOG_LAYOUT.latestRoster(tag.subarray(0, 16)), flipped, /latest roster/],
  ]) {
    await spoil(key, change);
    t.match(await checkLog(log.folder, {}), { state: 'damaged', damage: named });
    t.match(await checkLog(log.folder, { repair: true }), { state: 'repaired' });
    t.same(comparable(await contentOf(log)), comparable(sound));
  }
  await inStore(log, (store) => store.commit([{ key: LOG_LAYOUT.run(tag, 9999), value: Buffer.of(1) }]));
  t.match(await anchorlog(['fsck', log.folder]), { code: 1, stdout: /^damaged: .*should not be there\n--repair/ });
});

t.test("a bundle's lost times are taken from the runs where they have them, and are otherwise later", async (t) => {
  await spoil(LOG_LAYOUT.arrivals(1));
  const { damage, advice } = await checkLog(log.folder, { repair: true });
  t.match([damage, advice], [/times for bundle 1 is wrong/, /^219 anchors had lost their time/]);
});

t.test('every index is rebuilt from the leaves alone', async (t) => {
  const indexes = sound.filter(({ key }) => /^T[KmhblrR]/.test(key.toString('latin1')));
  await inStore(log, (store) => store.commit(indexes.map(({ key }) => ({ key, value: undefined }))));
  t.match(await anchorlog(['fsck', log.folder, '--repair']), {
    code: 0,
    stdout: /^repaired[^]*599 anchors had lost their time/,
  });
  t.same(
    (await contentOf(log)).map(({ key }) => key),
    sound.map(({ key }) => key),
  );
});

t.test('a damaged leaf is named, and mended only from a copy that has the right one', async (t) => {
  const wrongCopy = await tamperingProxy(t, witness.url, async (path, forward) => {
    const answer = await forward();
    return path.includes('/entries/') ? { bytes: flipped(answer.bytes, 60) } : answer;
  });
  for (const [key, change, named] of [
    [LOG_LAYOUT.bundle(1), flipped, /leaf 511 does not match/],
    [LOG_LAYOUT.bundle(0), remove, /leaves from 0 to 255 are missing/],
    [LOG_LAYOUT.tail(0), (bytes) => flipped(bytes, bytes.length - 40), /those from 512 on/],
  ]) {
    await spoil(key, change);
    const spoilt = await contentOf(log);
    t.match(await checkLog(log.folder, { repair: true }), { state: 'damaged', damage: named });
    t.match(await checkLog(log.folder, { repair: true, from: wrongCopy }), { state: 'damaged' });
    t.same(await contentOf(log), spoilt);
    t.match(await checkLog(log.folder, { repair: true, from: witness.url }), { state: 'repaired' });
    t.same(comparable(await contentOf(log)), comparable(sound));
  }
});

t.test('the last leaves are mended from a bucket that has gone past them', async (t) => {
  const tail = (await call(`${witness.url}/${originHash(ORIGIN)}/tile/entries/002.p/88`)).bytes;
  const later = (count) => Buffer.concat([tail, encodeBundle(Array(count).fill(Buffer.from('later')))]);
  for (const [size, file, bytes, state] of [
    [610, '002.p/98', later(10), 'repaired'],
    [800, '002', later(168), 'repaired'],
    [800, '002', tail.subarray(0, 9), 'damaged'],
    [599, '002.p/87', tail, 'damaged'],
  ]) {
    const from = await tamperingProxy(t, witness.url, async (path, forward) => {
      if (path.endsWith('/checkpoint'))
        return { bytes: (await forward()).bytes.toString().replace('\n600\n', `\n${size}\n`) };
      return path.endsWith(`/entries/${file}`) ? { bytes } : { status: 403 };
    });
    putBack();
    await spoil(LOG_LAYOUT.tail(0), remove);
    t.match(await checkLog(log.folder, { repair: true, from }), { state }, `of ${size} leaves`);
    if (state === 'repaired') t.same(comparable(await contentOf(log)), comparable(sound));
  }
});

t.test('a damaged token is removed, and a damaged checkpoint is past repair', async (t) => {
  await spoil(sound.find(({ key }) => key.toString().startsWith('token/')).key);
  t.match(await checkLog(log.folder, {}), { state: 'damaged', damage: /1 tokens/ });
  t.match(await checkLog(log.folder, { repair: true }), { state: 'repaired' });
  t.match(await checkLog(log.folder, {}), { state: 'sound' });
  await spoil(LOG_LAYOUT.latestCheckpoint());
  t.match(await checkLog(log.folder, { repair: true }), { state: 'damaged', advice: /recover/ });
});

t.test('an interrupted repair is not served, and can be finished', async (t) => {
  await inStore(log, (store) => store.commit([markWrite('fsck --repair')]));
  refuses(t, await anchorlog(['serve', log.folder, '--listen', '127.0.0.1:0']), /run "fsck --repair"/);
  t.match(await checkLog(log.folder, {}), { state: 'damaged', damage: /interrupted/ });
  await checkLog(log.folder, { repair: true });
  t.same(comparable(await contentOf(log)), comparable(sound));
});

t.test('and a store from a backup is still known to be one after it', async (t) => {
  await inStore(log, async (store) => {
    await store.commit([markWrite('restored')]);
    await store.commit((await repairMarkWrites(store))[0]);
  });
  await checkLog(log.folder, { repair: true });
  t.equal(await inStore(log, readMark), 'restored');
});

t.test("bits flipped in LevelDB's own files are found", async (t) => {
  const store = join(log.folder, 'store');
  await contentOf(log);
  const tables = readdirSync(store)
    .filter((name) => name.endsWith('.ldb'))
    .map((name) => join(store, name));
  const [table] = tables.sort((a, b) => statSync(b).size - statSync(a).size);
  const bytes = readFileSync(table);
  for (let at = 1000; at < bytes.length - 5000; at += 3000) bytes[at] ^= 0x10;
  writeFileSync(table, bytes);
  t.match(await anchorlog(['fsck', log.folder]), { code: 1, stdout: /^damaged/, stderr: /^$/ });
});

t.test('a log is checked at its URL', async (t) => {
  const url = `${witness.url}/${originHash(ORIGIN)}`;
  t.match(await anchorlog(['fsck', url], { env: stack.env }), { code: 0, stdout: `sound: ${ORIGIN}, 600 leaves\n` });
  const otherKey = join(stack.folder, 'other');
  writeFileSync(otherKey, policyText(await makeLog(t), []));
  t.match(await anchorlog(['fsck', url, '--policy', otherKey]), { code: 1, stdout: /not signed/ });

  const served = async (spoilt, change) => {
    const tamper = async (path, forward) => (path.endsWith(spoilt) ? change(await forward()) : forward());
    return checkPublished(await tamperingProxy(t, url, tamper), true, undefined);
  };
  const flip = ({ bytes }) => ({ bytes: flipped(bytes) });
  t.match(await served('entries/001', flip), { damage: /^leaf 511 does not match hash 255 of tile\/0\/001/ });
  t.match(await served('0/002.p/88', flip), {
    damage: /^hash 87 of tile\/0\/002.p\/88 is wrong; the leaves are sound/,
  });
  t.match(await served('1/000.p/2', flip), { damage: /^hash 1 of tile\/1\/000.p\/2 is wrong/ });
  t.match(await served('0/000', () => ({ status: 404 })), { damage: /^tile\/0\/000 cannot be read/ });
  t.match(await served('entries/001', ({ bytes }) => ({ bytes: bytes.subarray(1) })), {
    damage: /^tile\/entries\/001 cannot/,
  });
  await t.rejects(
    served('entries/001', () => ({ status: 503 })),
    { code: 'unreachable' },
    'a busy server shows no damage',
  );
});

t.test("a mirror's store is checked, and mended from the log", async (t) => {
  await whenReady(await log.start());
  await witness.stop();
  const fsck = (...args) => witnessCommand(['fsck', witness.folder, ...args]);
  const layout = followedLogLayout(ORIGIN);
  t.match(await fsck(), { code: 0, stdout: `sound: ${ORIGIN}, 600 leaves\n` });
  await spoil(layout.tip(tag), remove, witness);
  await spoil(layout.head(), flipped, witness);
  await spoil(layout.bundle(0), flipped, witness);
  t.match(await fsck('--repair'), { code: 1, stdout: /leaf 255/ });
  t.match(await fsck('--repair', '--from', log.url), { code: 0, stdout: /^repaired/ });

  await spoil(layout.bundle(1), flipped, witness);
  const bucketWithout = (lacking) =>
    tamperingProxy(t, log.url, async (path, forward) => {
      const answer = await forward();
      return answer.status === 200 && !lacking.test(path) ? { bytes: answer.bytes } : { status: 403 };
    });
  const fromBucket = async (lacking) => fsck('--repair', '--from', await bucketWithout(lacking));
  refuses(t, await fromBucket(/checkpoint/), /has no checkpoint of .* answered 403/);
  t.match(await fromBucket(/entries/), { code: 1, stdout: /leaf 511/ });
  t.match(await fromBucket(/\.p\//), { code: 0, stdout: /^repaired/ }, 'a bucket says 403 of what it lacks');

  await witness.start();
  t.equal((await call(`${witness.url}/${originHash(ORIGIN)}/v1/status/${tagOf('c0')}`)).status, 200);
  t.ok(await fill(stack, 600, 2), 'and cosigns again');
  refuses(t, await fsck(), /locked/);
  await Promise.all([witness.stop(), log.stop()]);
  await spoil(layout.latestCheckpoint(), remove, witness);
  t.match(await fsck('--repair'), { code: 1, stdout: /new key/ });
});

t.test("another implementation's static tiles are sound", needsVectors, async (t) => {
  t.match(await anchorlog(['fsck', join(VECTORS, 'tessera-log')]), { code: 0, stdout: /^sound: .* 15 leaves/ });
});
