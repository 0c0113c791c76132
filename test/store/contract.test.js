// What every engine must do. It runs on PostgreSQL too, by test/postgres/suite.js.
import t from 'tap';
import { newStore } from '../support/trees.js';

const bytes = (text) => (text === undefined ? undefined : Buffer.from(text));
const pair = (key, value) => ({ key: bytes(key), value: bytes(value) });
const read = async (store, ...keys) => (await store.getMany(keys.map(bytes))).map((value) => value?.toString());

for (const [stored, expected, holds] of [
  [undefined, undefined, true],
  ['1', '1', true],
  ['', '', true],
  ['1', '2', false],
  ['1', undefined, false],
  [undefined, '1', false],
  ['', undefined, false],
  [undefined, '', false],
]) {
  t.test(`a commit that expects ${JSON.stringify(expected)} and finds ${JSON.stringify(stored)}`, async (t) => {
    const store = await newStore(t);
    await store.commit([pair('head', stored)]);
    const commit = store.commit([pair('a', 'x'), pair('b', 'y')], pair('head', expected));
    await (holds ? commit : t.rejects(commit, { code: 'conflict' }));
    t.strictSame(await read(store, 'a', 'b'), holds ? ['x', 'y'] : [undefined, undefined]);
    t.equal(store.halted.aborted, !holds);
  });
}

t.test('of commits that race on one condition, one wins', async (t) => {
  const store = await newStore(t);
  const racers = ['1', '2', '3'].map((value) => store.commit([pair('head', value)], pair('head', undefined)));
  const outcomes = (await Promise.allSettled(racers)).map(({ reason }) => reason?.code);
  t.strictSame(outcomes, [undefined, 'conflict', 'conflict']);
  t.same(await read(store, 'head'), ['1']);
});

t.test('any bytes come back as they went in, in the order of their keys', async (t) => {
  const store = await newStore(t);
  const keys = ['00', '0000', '00ff', '27', '5c', '7f', '80', 'fe'].map((hex) => Buffer.from(hex, 'hex'));
  const entries = keys.map((key, slot) => ({ key, value: Buffer.alloc(slot, key) }));
  await store.commit(entries.toReversed());
  const all = { gte: Buffer.of(0), lt: Buffer.of(0xff) };
  t.same(await store.scan({ ...all, limit: Infinity }), entries);
  t.same(await store.scan({ gte: keys[1], lt: keys[5], limit: 2, reverse: true }), [entries[4], entries[3]]);
  t.same(await store.getMany([keys[3], Buffer.of(1), keys[3]]), [entries[3].value, undefined, entries[3].value]);
  t.same(await store.getMany([]), []);
});

t.test('of several writes to one key in a commit, the last counts', async (t) => {
  const store = await newStore(t);
  await store.commit([pair('a', '1'), pair('a', '2'), pair('b', '1'), pair('b'), pair('c'), pair('c', '3')]);
  t.strictSame(await read(store, 'a', 'b', 'c'), ['2', undefined, '3']);
});

t.test("a walk sees one moment, and none of the store's own keys", async (t) => {
  const store = await newStore(t);
  const names = Array.from({ length: 2500 }, (_, slot) => String(slot).padStart(4, '0'));
  await store.commit(names.map((name, slot) => pair(name, slot < 3 ? 'x'.repeat(3_000_000) : name)));
  const seen = [];
  for await (const { key } of store.entries()) {
    if (seen.push(key.toString()) === 1) await store.commit([pair('2400'), pair('later', '1')]);
  }
  t.equal(seen.join(), names.join());
});
