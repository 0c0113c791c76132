import fc from 'fast-check';
import t from 'tap';
import { checkedValue, getJson, jsonWrite } from '../../dist/src/store/checked.js';
import { pack, readNumber } from '../../dist/src/store/keys.js';
import { damage, flipped, newStore } from '../support/trees.js';

const key = Buffer.from('key');

t.test('a checksummed value comes back, until it is damaged', async (t) => {
  const store = await newStore(t);
  t.equal(await getJson(store, key), undefined);
  await store.commit([jsonWrite(key, { text: '\0😀' })]);
  t.same(await getJson(store, key), { text: '\0😀' });
  await damage(store, key, (value) => flipped(value, 3));
  await t.rejects(getJson(store, key), { code: 'damaged' });
  await t.rejects(store.commit([jsonWrite(key, 1)]), { code: 'damaged' }, 'the store has halted');
});

t.test('every flip, every cut and a move to another key is noticed', async (t) => {
  const store = await newStore(t);
  const { value } = jsonWrite(key, 'value');
  for (const at of value.keys()) {
    t.throws(() => checkedValue(store, key, flipped(value, at)), { code: 'damaged' });
    t.throws(() => checkedValue(store, key, value.subarray(0, at)), { code: 'damaged' });
  }
  t.throws(() => checkedValue(store, flipped(key), value), { code: 'damaged' });
});

t.test('numbers in keys come back, and sort as numbers', async (t) => {
  const keepsOrder = (a, b) => readNumber(pack('k', a), 1) === a && pack(a).compare(pack(b)) === Math.sign(a - b);
  const property = fc.property(fc.maxSafeNat(), fc.maxSafeNat(), keepsOrder);
  t.doesNotThrow(() => fc.assert(property, { seed: 1, examples: [[2 ** 32, 2 ** 32 - 1]] }));
});
