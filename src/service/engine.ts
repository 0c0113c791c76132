import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { AnchorlogError } from '../../proofs/errors.js';
import { OWNER_ONLY, readSmallFile, replaceFile, syncPath } from '../files/files.js';
import { formatJsonFile, readJsonFile, versionOne } from '../files/json-file.js';
import { requireOwnerOnly } from '../files/key-file.js';
import { LevelStore } from '../store/level.js';
import type { Store } from '../store/store.js';
import { restoredWrites } from './store-mark.js';

// Chooses between Level and PostgreSQL. A folder records that its store is in PostgreSQL, so that a command run without
// `--store` cannot carry on from a different store by mistake.

export const STORE_FOLDER = 'store';
export const DATABASE_FILE = 'database.json';

const MAX_PASSWORD_BYTES = 4096;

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

/** Replaces a URL's `password_file` with the password in that file, which the folder thus never remembers. */
export async function withPassword(folder: string, url: string): Promise<string> {
  const [, base, query] = /^([^?]*)\??(.*)$/s.exec(url)!;
  const parameters = new URLSearchParams(query);
  const file = parameters.get('password_file');
  if (file === null) return url;
  const path = resolve(folder, file);
  // A name that leads nowhere may be the password itself, so it is not repeated.
  if (!existsSync(path)) throw new AnchorlogError('no-file', "the URL's password_file is not the path of a file");
  const text = new TextDecoder().decode(await readSmallFile(path, MAX_PASSWORD_BYTES));
  await requireOwnerOnly(path);
  parameters.delete('password_file');
  parameters.set('password', text.replace(/[\r\n]+$/, ''));
  return `${base}?${parameters.toString()}`;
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
  return PostgresStore.open(await withPassword(folder, database), { ...opening, writesIfStale: restoredWrites() });
}
