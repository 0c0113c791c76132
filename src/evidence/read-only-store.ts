import { constants } from 'node:fs';
import { copyFile, mkdir, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { STORE_FOLDER, withPassword } from '../service/engine.js';
import { LevelStore } from '../store/level.js';
import type { StoreView } from '../store/store.js';
import { PublishableError } from './gaps.js';
import { withScratchFolder } from './scratch.js';

// Reads a log's store without changing it. Opening a store normally takes its lock and may write to it. So a LevelDB
// store is copied first, and PostgreSQL is read in a read-only transaction.

const MAX_COPY_BYTES = 1024 ** 3;
const COPY_TRIES = 5;
const DATABASE_TIMEOUT_MS = 10_000;

export type ReadOnlyStore = StoreView;

/**
 * Lists LevelDB's data files with their sizes. The `.log` files count as size 0, because they grow with every write,
 * which does not spoil a copy.
 */
async function listDataFiles(store: string): Promise<{ name: string; size: number }[]> {
  const names = (await readdir(store)).filter((name) => /^(CURRENT|MANIFEST-\d+|\d+\.(ldb|sst|log))$/.test(name));
  const sizeOf = async (name: string): Promise<number> =>
    name.endsWith('.log') ? 0 : (await stat(join(store, name))).size;
  return Promise.all(names.sort().map(async (name) => ({ name, size: await sizeOf(name) })));
}

/**
 * Copies a LevelDB store. Returns false if a running log rearranged its files meanwhile, so that the copy is unusable.
 */
async function copyStore(store: string, copy: string): Promise<boolean> {
  try {
    const before = await listDataFiles(store);
    if (before.reduce((total, { size }) => total + size, 0) > MAX_COPY_BYTES) {
      throw new PublishableError(
        'the store is over 1 GiB, too large to copy; ask for what "anchorlog settings" prints',
      );
    }
    await mkdir(copy);
    for (const { name } of before) await copyFile(join(store, name), join(copy, name), constants.COPYFILE_FICLONE);
    return isDeepStrictEqual(await listDataFiles(store), before);
  } catch (error) {
    const { code, path } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' && path !== store) return false;
    throw error;
  }
}

async function withLevelCopy<T>(folder: string, read: (store: ReadOnlyStore) => Promise<T>): Promise<T> {
  for (let tries = 0; tries < COPY_TRIES; tries++) {
    const done = await withScratchFolder(async (scratch) => {
      const copy = join(scratch, STORE_FOLDER);
      if (!(await copyStore(join(folder, STORE_FOLDER), copy))) return undefined;
      const store = await LevelStore.open(copy);
      return { result: await read(store).finally(() => store.close()) };
    });
    if (done) return done.result;
  }
  throw new PublishableError('the store kept changing while it was copied');
}

async function withDatabase<T>(url: string, read: (store: ReadOnlyStore) => Promise<T>): Promise<T> {
  const [{ default: pg }, { StoreLocation }, { PostgresReader }, { unavailable }] = await Promise.all([
    import('pg'),
    import('../store/postgres/schema.js'),
    import('../store/postgres/reads.js'),
    import('../store/postgres/database.js'),
  ]);
  const place = new StoreLocation(url);
  const { connectionString } = place;
  const client = new pg.Client({
    connectionString,
    connectionTimeoutMillis: DATABASE_TIMEOUT_MS,
    query_timeout: DATABASE_TIMEOUT_MS,
  });
  // Without a handler, a lost connection would crash the process. The next query reports the error.
  client.on('error', () => undefined);
  try {
    await client.connect().catch((cause: NodeJS.ErrnoException) => {
      // Keep a code, by which a gap is described.
      throw cause.code ? cause : unavailable(place, cause);
    });
    await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');
    await place.prepare(client, false);
    const query = async <Row extends object>(text: string, values?: unknown[]): Promise<Row[]> =>
      (await client.query<Row>(text, values)).rows;
    const { get, getMany, scan } = new PostgresReader(place, query);
    return await read({ get, getMany, scan, halt: () => undefined });
  } finally {
    await client.end();
  }
}

/** Runs `read` on a snapshot of a log's store, whether or not the log is running. */
export async function withReadOnlyStore<T>(
  folder: string,
  database: string | undefined,
  read: (store: ReadOnlyStore) => Promise<T>,
): Promise<T> {
  return database === undefined
    ? withLevelCopy(folder, read)
    : withDatabase(await withPassword(folder, database), read);
}
