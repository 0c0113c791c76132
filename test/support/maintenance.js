import { cpSync, linkSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LevelStore } from '../../dist/src/store/level.js';
import { scratch } from './commands.js';
import { anchor, api, range } from './log-harness.js';
import { flipped, sweptWith } from './trees.js';

/** Runs an action on the store of a server that is stopped. */
export async function inStore({ folder }, action) {
  const store = await LevelStore.open(join(folder, 'store'));
  return action(store).finally(() => store.close());
}

/**
 * Copies a stopped server's store. Gives a function that puts the copy back, as a snapshot of the disk would, which the
 * server cannot notice by itself. With `asCopy`, it makes new files instead.
 */
export function keepStore({ folder }) {
  const [store, copy] = [join(folder, 'store'), scratch()];
  const original = join(scratch(), 'COMMITS');
  cpSync(store, copy, { recursive: true });
  linkSync(join(store, 'COMMITS'), original);
  return ({ asCopy = false } = {}) => {
    rmSync(store, { recursive: true, force: true });
    mkdirSync(store, { recursive: true });
    if (!asCopy) linkSync(original, join(store, 'COMMITS'));
    for (const name of readdirSync(copy)) writeFileSync(join(store, name), readFileSync(join(copy, name)));
  };
}

export const contentOf = (server) =>
  inStore(server, (store) => store.scan({ gte: Buffer.of(0), lt: Buffer.of(0xff), limit: Infinity }));

/** A chain of `fill` whose anchors in the first two bundles are in the store's index, and not only in memory. */
export const SWEPT_CHAIN = sweptWith(1);
const CHAINS = ['c0', 'c1', 'c2', 'c3', 'c4', 'c5', SWEPT_CHAIN];

/** Adds `count` leaves: a public entry, then anchors of seven chains in turn. Gives the receipt. */
export async function fill({ log, token }, from, count) {
  const client = api(log, token);
  await client.entries([`entry ${from}`]);
  const { status, json } = await client.anchors(range(count - 1, (step) => anchor(CHAINS[step % 7], from + step + 1)));
  if (status !== 200) throw new Error(`the log answered ${status}: ${json.detail}`);
  return json;
}

/** Flips one bit of a closed store's write-ahead log, at the offset that `choose` picks in its bytes. */
export function flipInWriteAheadLog(store, choose) {
  const name = readdirSync(store).findLast((file) => /^\d+\.log$/.test(file));
  const bytes = readFileSync(join(store, name));
  writeFileSync(join(store, name), flipped(bytes, choose(bytes)));
}
