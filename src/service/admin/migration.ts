import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { AnchorlogError } from '../../../proofs/errors.js';
import { differences, type Difference } from '../../store/differences.js';
import { takeTurn } from '../../store/sharing.js';
import { StoreError, StoreUnavailable, type Entry, type Store, type Write } from '../../store/store.js';
import { DATABASE_FILE, databaseOf, openEngine, setDatabase, STORE_FOLDER } from '../engine.js';
import { requireOwner, storedOwner, type Owner } from '../folder.js';
import { markWrite, readMark } from '../store-mark.js';

// One key must never have two stores that can be served. So the old one is marked before the new one is unmarked.

const COMMIT_BYTES = 4 * 1024 * 1024;
const MARK_KEY = markWrite(undefined).key;
const EVERYTHING = { gte: Buffer.of(0), lt: Buffer.of(0xff) };

async function using<T>(opening: Promise<Store>, action: (store: Store) => Promise<T>): Promise<T> {
  const store = await opening;
  return action(store).finally(() => store.close());
}

async function* differing(target: Store, source: Store, onEntry: () => void): AsyncGenerator<Difference> {
  async function* counted(): AsyncGenerator<Entry> {
    for await (const entry of source.entries()) {
      if (!entry.key.equals(MARK_KEY)) onEntry();
      yield entry;
    }
  }
  for await (const difference of differences(target.entries(), counted())) {
    if (!difference.key.equals(MARK_KEY)) yield difference;
  }
}

/** It writes only what differs, so a second run goes on where the first ended. */
async function copy(source: Store, target: Store): Promise<number> {
  const writes: Write[] = [];
  let [bytes, written] = [0, 0];
  for await (const { key, expected: value } of differing(target, source, () => undefined)) {
    writes.push({ key, value });
    written++;
    if ((bytes += 64 + key.length + (value?.length ?? 0)) < COMMIT_BYTES) continue;
    await target.commit(writes.splice(0));
    bytes = 0;
  }
  await target.commit(writes);
  return written;
}

/** Reads both again, byte for byte. @returns how many entries they have. */
async function requireEqual(source: Store, target: Store): Promise<number> {
  let entries = 0;
  for await (const { key } of differing(target, source, () => entries++)) {
    throw new StoreError('damaged', `the two stores differ at the key ${key.toString('hex')}; nothing was switched`);
  }
  return entries;
}

/**
 * Moves a stopped server's store to a database, or with no `to` into its folder. It can be run again at any point.
 * @returns how many entries the two were found equal in, unless an earlier run had done that.
 */
export async function migrateStore(
  folder: string,
  owner: Owner,
  to: string | undefined,
): Promise<{ written: number; entries?: number }> {
  const from = await databaseOf(folder);
  if (from === to) throw new AnchorlogError('bad-argument', 'the store is there already');
  return using(openEngine(folder, from), async (source) => {
    await requireOwner(source, owner);
    const mark = await readMark(source);
    if (mark !== undefined && mark !== 'moved') {
      throw new StoreError('unfinished', `the store is marked "${mark}": have it take a write before you move it`);
    }
    const result = await using(openEngine(folder, to, { create: mark === undefined }), async (target) => {
      const isEmpty = (await target.scan({ ...EVERYTHING, limit: 1 })).length === 0;
      const targetMark = await readMark(target);
      if (mark === 'moved' || (await storedOwner(target))) await requireOwner(target, owner);
      if (mark === 'moved' && targetMark === undefined) return { written: 0 };
      const isFree = mark === undefined && (isEmpty || targetMark === 'moved');
      if (!isFree && targetMark !== 'migrate') {
        throw new AnchorlogError('exists', 'there is a store in that place already, and migrate never overwrites one');
      }

      if (isFree) await target.commit([markWrite('migrate')]);
      const written = mark === 'moved' ? 0 : await copy(source, target);
      const entries = await requireEqual(source, target);
      await source.commit([markWrite('moved')]);
      await target.commit([markWrite(undefined)]);
      return { written, entries };
    });
    await setDatabase(folder, to);
    return result;
  });
}

/** The entries of a store as `init` left it: its owner, and a log's empty checkpoint. */
async function unusedEntries(local: Store): Promise<Entry[]> {
  const entries = await local.scan({ ...EVERYTHING, limit: 3 });
  if (entries.length < 3 && (await readMark(local)) === undefined) return entries;
  throw new AnchorlogError('exists', 'the folder has a store of its own that was used: move it with "migrate"');
}

/** Whether two URLs lead to one store: what is written through the one shows through the other. */
async function isSameStore(one: Store, other: Store): Promise<boolean> {
  const [key, value] = [Buffer.concat([Buffer.of(0xff), randomBytes(8)]), Buffer.of()];
  await one.commit([{ key, value }]);
  return (await other.get(key).finally(() => one.commit([{ key, value: undefined }]))) !== undefined;
}

/** A database that is away, or gone, is the reason to name another. One that could still be served must not be left. */
async function requireLeavable(folder: string, known: string, next: Store): Promise<void> {
  const old = await openEngine(folder, known, { shared: true }).catch((error: unknown) => {
    if (!(error instanceof StoreUnavailable || (error as StoreError).code === 'missing')) throw error;
  });
  const isRival = async (store: Store): Promise<boolean> =>
    (await readMark(store)) !== 'moved' && !(await isSameStore(next, store));
  if (!old || !(await using(Promise.resolve(old), isRival))) return;
  const advice = 'move it with "migrate", or rename its schema if you are giving it up';
  throw new AnchorlogError('exists', `the store that ${DATABASE_FILE} names is another, and still there: ${advice}`);
}

/** Only `serve` gives an empty database the store that `init` made. `recover` starts an empty one, and marks it. */
export type Purpose = 'serve' | 'fsck' | 'recover';

/** Points the folder at a database. */
export async function attachDatabase(
  folder: string,
  owner: Owner,
  url: string,
  purpose: Purpose = 'serve',
): Promise<void> {
  const known = await databaseOf(folder);
  if (known === url) return;
  if (known !== undefined && purpose === 'fsck') {
    throw new AnchorlogError('bad-argument', `${DATABASE_FILE} names another URL, and a check does not change that`);
  }
  const hasLocal = known === undefined && existsSync(join(folder, STORE_FOLDER));
  const local = hasLocal ? await openEngine(folder, undefined) : undefined;
  try {
    const isLive = local !== undefined && (await readMark(local)) !== 'moved';
    if (isLive) await requireOwner(local, owner);
    const first = isLive ? await unusedEntries(local) : [];
    const create = purpose === 'recover' || (purpose === 'serve' && isLive);
    await using(openEngine(folder, url, { create, shared: true }), async (database) => {
      await takeTurn(database, async (commit) => {
        const isEmpty = (await database.scan({ ...EVERYTHING, limit: 1 })).length === 0;
        if (!isEmpty || !create) await requireOwner(database, owner);
        else if (purpose === 'serve') await commit(first);
      });
      if (known !== undefined) await requireLeavable(folder, known, database);
    });
    if (isLive) await local.commit([markWrite('moved')]);
    await setDatabase(folder, url);
  } finally {
    await local?.close();
  }
}
