import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { OWNER_ONLY, replaceFile, syncPath } from '../files/files.js';
import { formatJsonFile, readJsonFile, versionOne } from '../files/json-file.js';
import { LevelStore } from '../store/level.js';
import type { Store } from '../store/store.js';
import { restoredWrites } from './store-mark.js';

// Chooses between Level and PostgreSQL. A folder records that its store is in PostgreSQL, so that a command run without
// `--store` cannot carry on from a different store by mistake.

export const STORE_FOLDER = 'store';
export const DATABASE_FILE = 'database.json';

const databaseSchema = z.strictObject({ version: versionOne, url: z.string() });

export interface EngineOptions {
  create?: boolean;
  /** Set by a server, which shares a database with other processes. */
  shared?: boolean;
}

/** Returns the URL of the folder's database, or undefined if its store is on Level, in the folder itself. */
export async function readDatabaseUrl(folder: string): Promise<string | undefined> {
  const path = join(folder, DATABASE_FILE);
  return existsSync(path) ? (await readJsonFile(path, databaseSchema)).url : undefined;
}

export async function writeDatabaseUrl(folder: string, url: string | undefined): Promise<void> {
  const path = join(folder, DATABASE_FILE);
  await (url === undefined ? rm(path) : replaceFile(path, formatJsonFile({ version: 1, url }), OWNER_ONLY));
  await syncPath(folder);
}

/**
 * Opens the store in `database`, or the folder's Level store if that is undefined. It does not check the store's owner.
 */
export async function openEngine(
  folder: string,
  database: string | undefined,
  opening: EngineOptions = {},
): Promise<Store> {
  if (database === undefined) return LevelStore.open(join(folder, STORE_FOLDER), opening);
  const { PostgresStore } = await import('../store/postgres/store.js');
  return PostgresStore.open(database, { ...opening, writesIfStale: restoredWrites() });
}
