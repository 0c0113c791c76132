import { join } from 'node:path';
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

export async function draftOf(tree, leaves, time = 1) {
  const draft = tree.beginBatch(time);
  const parsed = leaves.map((bytes) => toLeaf(bytes));
  await draft.loadFor(parsed);
  for (const leaf of parsed) draft.append(leaf);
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
