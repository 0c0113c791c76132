import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { OWNER_ONLY, replaceFile, syncPath } from '../files/files.js';
import { formatJsonFile, readJsonFile, versionOne } from '../files/json-file.js';
import { LevelStore } from '../store/level.js';
import type { Store } from '../store/store.js';
import { markWrite } from './store-mark.js';

// A folder remembers that its store is in PostgreSQL, so that no command can forget it and go on from another.

export const STORE_FOLDER = 'store';
export const DATABASE_FILE = 'database.json';

const databaseSchema = z.strictObject({ version: versionOne, url: z.string() });

export interface Opening {
  create?: boolean;
  /** Set for a server, which shares a database with others. */
  shared?: boolean;
}

/** Undefined if the folder's store is its own, on Level. */
export async function databaseOf(folder: string): Promise<string | undefined> {
  const path = join(folder, DATABASE_FILE);
  return existsSync(path) ? (await readJsonFile(path, databaseSchema)).url : undefined;
}

export async function setDatabase(folder: string, url: string | undefined): Promise<void> {
  const path = join(folder, DATABASE_FILE);
  await (url === undefined ? rm(path) : replaceFile(path, formatJsonFile({ version: 1, url }), OWNER_ONLY));
  await syncPath(folder);
}

export async function openEngine(folder: string, database: string | undefined, opening: Opening = {}): Promise<Store> {
  if (database === undefined) return LevelStore.open(join(folder, STORE_FOLDER), opening);
  const { PostgresStore } = await import('../store/postgres/store.js');
  return PostgresStore.open(database, { ...opening, ifOld: [markWrite('restored')] });
}
