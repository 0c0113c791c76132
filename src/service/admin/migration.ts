import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { AnchorlogError } from '../../../proofs/errors.js';
import { differences, type Difference } from '../../store/differences.js';
import { withWriteLock } from '../../store/sharing.js';
import { StoreError, StoreUnavailable, type Entry, type Store, type Write } from '../../store/store.js';
import { DATABASE_FILE, openEngine, readDatabaseUrl, STORE_FOLDER, writeDatabaseUrl } from '../engine.js';
import {
  explainMissingStore,
  MASTER_CHECK_KEY,
  ownerWrite,
  programOf,
  requireOwner,
  storedOwner,
  type Owner,
} from '../folder.js';
import { countCopies, markWrite, readMark, requireOriginal } from '../store-mark.js';

// One key must never have two stores that can be served, or it could sign two histories. So the old store is marked as
// moved before the new one loses its mark.

const COMMIT_BYTES = 4 * 1024 * 1024;
const KEYS_PER_DELETE = 20_000;
const MARK_KEY = markWrite(undefined).key;
const EVERYTHING = { gte: Buffer.of(0), lt: Buffer.of(0xff) };

async function withStore<T>(opening: Promise<Store>, action: (store: Store) => Promise<T>): Promise<T> {
  const store = await opening;
  return action(store).finally(() => store.close());
}

/**
 * Yields the differences between two stores, apart from their marks. `onEntry` is called for each entry of the source.
 */
async function* differencesExceptMark(target: Store, source: Store, onEntry: () => void): AsyncGenerator<Difference> {
  async function* countedEntries(): AsyncGenerator<Entry> {
    for await (const entry of source.entries()) {
      if (!entry.key.equals(MARK_KEY)) onEntry();
      yield entry;
    }
  }
  for await (const difference of differences(target.entries(), countedEntries())) {
    if (!difference.key.equals(MARK_KEY)) yield difference;
  }
}

/**
 * Makes the target equal to the source, and returns the number of writes. It writes only what differs, so a second run
 * resumes where the first stopped.
 */
async function copy(source: Store, target: Store): Promise<number> {
  const writes: Write[] = [];
  let bytes = 0;
  let written = 0;
  for await (const { key, expected: value } of differencesExceptMark(target, source, () => undefined)) {
    writes.push({ key, value });
    written++;
    bytes += 64 + key.length + (value?.length ?? 0);
    if (bytes < COMMIT_BYTES) continue;
    await target.commit(writes.splice(0));
    bytes = 0;
  }
  await target.commit(writes);
  return written;
}

/** Reads both stores again and compares them byte for byte. Returns how many entries they have. */
async function requireEqual(source: Store, target: Store): Promise<number> {
  let entries = 0;
  for await (const { key } of differencesExceptMark(target, source, () => entries++)) {
    throw new StoreError('damaged', `the two stores differ at the key ${key.toString('hex')}; nothing was switched`);
  }
  return entries;
}

/** Empties a store that was moved, because content that is erased from now on would stay in it. */
async function emptyMovedStore(store: Store, owner: Owner): Promise<void> {
  const kept = [MARK_KEY, ownerWrite(owner).key];
  const writes: Write[] = [];
  for await (const { key } of store.entries()) {
    if (!kept.some((other) => other.equals(key))) writes.push({ key, value: undefined });
    if (writes.length === KEYS_PER_DELETE) await store.commit(writes.splice(0));
  }
  await store.commit(writes);
  await store.purge([EVERYTHING.gte, EVERYTHING.lt]);
}

/**
 * Moves a stopped server's store to the database at `to`, or into its folder if `to` is undefined. If it is interrupted
 * at any point, it can be run again.
 * @returns how many entries this run wrote, and how many it found equal. The latter is absent if an earlier run had
 * finished the move.
 */
export async function migrateStore(
  folder: string,
  owner: Owner,
  to: string | undefined,
): Promise<{ written: number; entries?: number }> {
  const from = await readDatabaseUrl(folder);
  if (from === to) throw new AnchorlogError('bad-argument', 'the store is there already');
  return withStore(openEngine(folder, from), async (source) => {
    await requireOwner(source, owner);
    const mark = await readMark(source);
    if (mark !== undefined && mark !== 'moved') {
      const advice =
        mark === 'restored'
          ? 'run "recover" until every witness answers, or with no quorum "confirm-copy"'
          : `run "${mark}"`;
      throw new StoreError('unfinished', `the store is marked "${mark}", so it cannot be moved yet: ${advice}`);
    }
    if (mark === undefined) requireOriginal(source, programOf(owner));
    const result = await withStore(openEngine(folder, to, { create: mark === undefined }), async (target) => {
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
      // A crash between these two commits leaves both stores marked. Neither is served until another run finishes.
      await source.commit([markWrite('moved')]);
      await (target.copy?.accept([markWrite(undefined)]) ?? target.commit([markWrite(undefined)]));
      return { written, entries };
    });
    // This comes first, because only a folder that still names the old store can finish emptying it.
    await emptyMovedStore(source, owner);
    await writeDatabaseUrl(folder, to);
    return result;
  });
}

/** Returns the store's entries if it is still as `init` left it, with its owner, and a log's two first rows. */
async function unusedEntries(local: Store): Promise<Entry[] | undefined> {
  const copies = await countCopies(local);
  const entries = await local.scan({ ...EVERYTHING, limit: copies + 4 });
  const others = entries.filter(({ key }) => !key.equals(MASTER_CHECK_KEY));
  return others.length < copies + 3 && (await readMark(local)) === undefined ? entries : undefined;
}

/** Whether the folder's store is the very one that `init` made, and is still as `init` left it. */
export async function hasUnusedStore(folder: string): Promise<boolean> {
  if ((await readDatabaseUrl(folder)) !== undefined) return false;
  return withStore(openEngine(folder, undefined), async (local) => !local.copy && !!(await unusedEntries(local)));
}

/** Whether two URLs lead to the same store. It writes a random key through one, and looks for it through the other. */
async function isSameStore(one: Store, other: Store): Promise<boolean> {
  const [key, value] = [Buffer.concat([Buffer.of(0xff), randomBytes(8)]), Buffer.of()];
  await one.commit([{ key, value }]);
  return (await other.get(key).finally(() => one.commit([{ key, value: undefined }]))) !== undefined;
}

/**
 * Refuses to point the folder away from a different store that could still be served. A database that is unreachable or
 * gone may be left, since that is the usual reason to name another.
 */
async function requireSafeToAbandon(folder: string, currentUrl: string, next: Store): Promise<void> {
  const old = await openEngine(folder, currentUrl, { shared: true }).catch((error: unknown) => {
    if (!(error instanceof StoreUnavailable || (error as StoreError).code === 'missing')) throw error;
  });
  const isOtherLiveStore = async (store: Store): Promise<boolean> =>
    (await readMark(store)) !== 'moved' && !(await isSameStore(next, store));
  if (!old || !(await withStore(Promise.resolve(old), isOtherLiveStore))) return;
  const advice = 'move it with "migrate", or rename its schema if you are giving it up';
  throw new AnchorlogError('exists', `the store that ${DATABASE_FILE} names is another, and still there: ${advice}`);
}

/**
 * The command that attaches a database. If the database is empty, `init` and `serve` copy in the store that `init`
 * made, `recover` creates an empty store and marks it later, and `fsck` fails.
 */
export type AttachingCommand = 'init' | 'serve' | 'fsck' | 'recover';

/** Points the folder at a database, after checking that the store there belongs to the folder's key. */
export async function attachDatabase(
  folder: string,
  owner: Owner,
  url: string,
  purpose: AttachingCommand = 'serve',
): Promise<void> {
  const currentUrl = await readDatabaseUrl(folder);
  const openDatabase = (create: boolean): Promise<Store> =>
    openEngine(folder, url, { create, shared: true }).catch((error: unknown) => {
      throw explainMissingStore(error, owner);
    });
  // Every other command goes on to open the store, and so notices if it is lost.
  if (currentUrl === url && purpose === 'init')
    return withStore(openDatabase(false), (database) => requireOwner(database, owner));
  if (currentUrl === url) return;
  if (currentUrl !== undefined && purpose === 'fsck') {
    throw new AnchorlogError('bad-argument', `${DATABASE_FILE} names another URL, and a check does not change that`);
  }
  const hasLocal = currentUrl === undefined && existsSync(join(folder, STORE_FOLDER));
  const local = hasLocal ? await openEngine(folder, undefined) : undefined;
  try {
    const isLive = local !== undefined && (await readMark(local)) !== 'moved';
    if (isLive) await requireOwner(local, owner);
    const initialEntries = isLive ? await unusedEntries(local) : [];
    if (!initialEntries)
      throw new AnchorlogError('exists', 'the folder has a store of its own that was used: move it with "migrate"');
    const create = purpose === 'recover' || (purpose !== 'fsck' && isLive);
    await withStore(openDatabase(create), async (database) => {
      await withWriteLock(database, async (commit) => {
        const isEmpty = (await database.scan({ ...EVERYTHING, limit: 1 })).length === 0;
        if (!isEmpty || !create) await requireOwner(database, owner);
        else if (purpose !== 'recover') {
          // Another copy of the same unused folder may have filled this database before it was emptied.
          requireOriginal(local!, programOf(owner));
          await commit(initialEntries);
        }
      });
      if (currentUrl !== undefined) await requireSafeToAbandon(folder, currentUrl, database);
    });
    if (isLive) await local.commit([markWrite('moved')]);
    await writeDatabaseUrl(folder, url);
  } finally {
    await local?.close();
  }
}
