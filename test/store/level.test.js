import fs, { cpSync, existsSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Level } from 'level';
import t from 'tap';
import { LevelStore } from '../../dist/src/store/level.js';
import { output, ROOT, run, scratch } from '../support/commands.js';
import { newStore } from '../support/trees.js';

const bytes = (text) => (text === undefined ? undefined : Buffer.from(text));
const pair = (key, value) => ({ key: bytes(key), value: bytes(value) });
const read = async (store, ...keys) => (await store.getMany(keys.map(bytes))).map((value) => value?.toString());

/** Stands between Level's public batch and the one that reaches LevelDB, so it sees the options that count. */
function interceptWrites(t, intercept) {
  const original = Level.prototype._chainedBatch;
  t.teardown(() => (Level.prototype._chainedBatch = original));
  Level.prototype._chainedBatch = function () {
    const batch = original.call(this);
    const write = batch._write.bind(batch);
    batch._write = (options) => intercept(options, () => write(options));
    return batch;
  };
}

function openElsewhere(folder) {
  const script = `const { LevelStore } = await import(process.argv[1]);
    console.log(await LevelStore.open(process.argv[2]).then(() => 'opened', (error) => error.code));`;
  const module = pathToFileURL(join(ROOT, 'dist/src/store/level.js'));
  return output(run(process.execPath, ['--input-type=module', '-e', script, module, folder]));
}

t.test('writes, deletes and empty values survive reopening, and scan in order', async (t) => {
  const folder = scratch();
  const first = await newStore(t, folder);
  await first.commit([pair('d', '4'), pair('a', '1'), pair('c', ''), pair('b', '2'), pair('e', '5')]);
  await first.commit([pair('b', undefined)]);
  await first.close();

  const store = await newStore(t, folder);
  t.strictSame(await read(store, 'a', 'b', 'c'), ['1', undefined, '']);
  const scan = async (options) =>
    (await store.scan({ gte: bytes('a'), lt: bytes('e'), ...options })).map(({ key }) => key).join('');
  t.equal(await scan({ limit: 9 }), 'acd');
  t.equal(await scan({ limit: 2 }), 'ac');
  t.equal(await scan({ limit: 2, reverse: true }), 'dc');
});

t.test('a commit is one write, with sync', async (t) => {
  const store = await newStore(t, scratch());
  const synced = [];
  interceptWrites(t, ({ sync }, write) => write().then(() => synced.push(sync)));
  await store.commit([pair('a', '1'), pair('b', '2')]);
  t.strictSame(synced, [true]);
});

for (const reachesDisk of [false, true]) {
  t.test(`nothing is written after a failed write that ${reachesDisk ? 'was stored' : 'was lost'}`, async (t) => {
    const store = await newStore(t, scratch());
    let attempts = 0;
    interceptWrites(t, async (_, write) => {
      if (++attempts > 1) return write();
      if (reachesDisk) await write();
      throw new Error('no space left');
    });
    const failure = { code: 'write-failed', message: /no space left/ };
    await Promise.all(['failed', 'queued'].map((key) => t.rejects(store.commit([pair(key, '1')]), failure)));
    await t.rejects(store.commit([pair('later', '1')]), failure);
    t.equal(attempts, 1);
    t.match(store.halted.reason, failure);
    t.strictSame(await read(store, 'failed', 'queued', 'later'), [reachesDisk ? '1' : undefined, undefined, undefined]);
  });
}

t.test('an open folder is locked under every spelling, and to other processes', async (t) => {
  const folder = scratch();
  const link = join(scratch(), 'link');
  symlinkSync(folder, link);
  const store = await newStore(t, folder);
  for (const spelling of [folder, `${folder}/.`, relative('.', folder), link]) {
    await t.rejects(LevelStore.open(spelling), { code: 'locked' });
  }
  t.equal(await openElsewhere(folder), 'locked', 'the refused opens did not release the lock');
  await store.close();
  t.equal(await openElsewhere(folder), 'opened');
});

t.test('closing a store twice does not unlock its successor', async (t) => {
  const folder = scratch();
  const first = await newStore(t, folder);
  await first.close();
  await newStore(t, folder);
  await first.close();
  await t.rejects(LevelStore.open(folder), { code: 'locked' });
  t.equal(await openElsewhere(folder), 'locked');
});

t.test('a missing store is not made, and an unreadable one is named', async (t) => {
  const folder = scratch();
  await t.rejects(LevelStore.open(join(folder, 'absent')), { code: 'missing' });
  t.notOk(existsSync(join(folder, 'absent')));
  await t.rejects(LevelStore.open(folder), { code: 'missing' });
  writeFileSync(join(folder, 'CURRENT'), 'rubbish');
  await t.rejects(LevelStore.open(folder), { code: 'damaged', message: /cannot be opened/ });
});

t.test('a copy of the files is known as one until it is accepted, and a renamed store is not', async (t) => {
  const [first, renamed, copy, second] = ['first', 'renamed', 'copy', 'second'].map((name) => join(scratch(), name));
  const isCopy = async (folder, options) => {
    const store = await LevelStore.open(folder, options);
    await store.commit([pair('a', folder)]).finally(() => store.close());
    return store.copy !== undefined;
  };
  t.strictSame([await isCopy(first, { create: true }), await isCopy(first)], [false, false]);
  renameSync(first, renamed);
  cpSync(renamed, copy, { recursive: true, preserveTimestamps: true });
  t.strictSame([await isCopy(renamed), await isCopy(copy), await isCopy(copy)], [false, true, true]);

  const store = await LevelStore.open(copy);
  await store.copy.accept([pair('b', 'with it')]);
  t.strictSame([store.copy, await read(store, 'b')], [undefined, ['with it']]);
  await store.close();
  cpSync(copy, second, { recursive: true });
  t.strictSame([await isCopy(copy), await isCopy(second)], [false, true]);
});

for (const platform of ['darwin', 'linux']) {
  const isFlushed = platform === 'darwin';
  t.test(`on ${platform}, a commit ${isFlushed ? 'also waits for' : 'needs no'} sync through Node`, async (t) => {
    const store = await LevelStore.open(scratch(), { create: true });
    const [steps, { fsync }, { platform: real }] = [[], fs, process];
    const become = (value, sync) => {
      Object.defineProperty(process, 'platform', { value });
      fs.fsync = sync;
      syncBuiltinESMExports();
    };
    t.teardown(() => store.close().finally(() => become(real, fsync)));
    interceptWrites(t, (_options, write) => write().then(() => steps.push('LevelDB')));
    become(platform, (file, done) => fsync(file, (error) => steps.push('Node') && done(error)));
    await store.commit([pair('a', '1')]);
    t.strictSame(steps, isFlushed ? ['LevelDB', 'Node'] : ['LevelDB']);
    if (!isFlushed) return;
    become(platform, (_file, done) => done(new Error('the drive failed')));
    await t.rejects(store.commit([pair('a', '2')]), { code: 'write-failed' });
  });
}
