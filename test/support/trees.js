import { hash } from 'node:crypto';
import { join } from 'node:path';
import { chainTag } from '../../dist/proofs/index.js';
import { openEngine } from '../../dist/src/service/engine.js';
import { LevelStore } from '../../dist/src/store/level.js';
import { toLeaf } from '../../dist/src/tree/leaf.js';
import { Layout } from '../../dist/src/tree/layout.js';
import { scratch } from './commands.js';
import { inNewSchema, SUITE_DATABASE } from './postgres.js';

/** On Level if a folder is given. */
export async function newStore(t, folder) {
  const store = await (SUITE_DATABASE && !folder
    ? openEngine(undefined, inNewSchema(SUITE_DATABASE), { create: true })
    : LevelStore.open(folder ?? join(scratch(), 'store'), { create: true }));
  t.teardown(() => store.close());
  return store;
}

let layoutsMade = 0;
export const newLayout = () => new Layout(Buffer.from(`tree ${layoutsMade++}/`));

/** `time` is that of all the leaves, or a list with one for each. */
export async function draftOf(tree, leaves, time = 1) {
  const draft = tree.beginBatch(time[0] ?? time);
  const parsed = leaves.map((bytes) => toLeaf(bytes));
  await draft.loadFor(parsed);
  parsed.forEach((leaf, slot) => draft.append(leaf, time[slot]));
  return draft;
}

export async function append(tree, leaves, time) {
  await tree.commit(await draftOf(tree, leaves, time));
}

export function flipped(bytes, at = bytes.length - 1) {
  const copy = Buffer.from(bytes);
  copy[at] ^= 1;
  return copy;
}

/** Stores what `change` makes of a value; undefined deletes it. */
export async function damage(store, key, change) {
  const value = await store.get(key);
  if (!value) throw new Error('there is nothing to damage under that key');
  await store.commit([{ key, value: change(value) }]);
}

/** A chain name whose anchors go to the store with this bundle, and with every 256th after it. */
export function sweptWith(bundle, prefix = 'c') {
  for (let number = 0; ; number++) if (chainTag('acme', prefix + number)[16] === bundle) return prefix + number;
}

/** Everything in a tree's store that does not depend on how its leaves were split into commits. */
export async function derivedRows(store, layout) {
  const rows = [];
  for (const { gte, lt } of layout.derivedRanges()) {
    for await (const { key, value } of store.entries({ gte, lt }))
      rows.push(`${key.toString('hex')} ${hash('sha256', value)}`);
  }
  return rows;
}

/** A new store whose tree will have the same salt, and so the same index by hash. */
export async function storeWithSaltOf(t, store, layout) {
  const other = await newStore(t);
  await other.commit([{ key: layout.salt(), value: await store.get(layout.salt()) }]);
  return other;
}
