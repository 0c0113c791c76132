import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { AnchorlogError } from '../../proofs/errors.js';
import { fileError } from '../files/files.js';
import { getJson, jsonWrite } from '../store/checked.js';
import { LevelStore } from '../store/level.js';
import { StoreError, type Store, type StoreView, type Write } from '../store/store.js';
import { beginUpgrade, finishUpgrade, needsUpgrade } from './admin/upgrade.js';
import { DATABASE_FILE, openEngine, readDatabaseUrl, STORE_FOLDER } from './engine.js';

const STORE_VERSION = 2;
const OWNER_KEY = Buffer.from('owner');

/** The row by which a log's store knows its master key. `init` writes it, so it is no sign of use. */
export const MASTER_CHECK_KEY = Buffer.from('master');

export const CONFIG_FILE = 'config.json';

/**
 * The role and key that a store belongs to. A key that ran on another store, or an empty one, could sign a second
 * history.
 */
export interface Owner {
  role: 'log' | 'mirror' | 'checkpoint';
  vkey: string;
}

/** The path of one of a server's files. It is in the folder, unless a variable gave an absolute path. */
export function pathIn(folder: string, file: string): string {
  return isAbsolute(file) ? file : join(folder, file);
}

/** The command that runs a server of this role. */
export function programOf({ role }: Owner): string {
  return role === 'log' ? 'anchorlog' : 'anchorlog-witness';
}

/**
 * Creates a folder for `init`.
 * @throws `exists` if the folder holds one of the files that `init` would write.
 */
export async function claimFolder(folder: string, files: readonly string[]): Promise<void> {
  const taken = [...files, CONFIG_FILE, STORE_FOLDER, DATABASE_FILE].find((name) => existsSync(join(folder, name)));
  if (taken) throw new AnchorlogError('exists', `${join(folder, taken)} exists already, and init never overwrites`);
  await mkdir(folder, { recursive: true, mode: 0o700 }).catch((cause: unknown) => {
    throw fileError('create', folder, cause);
  });
}

/** Refuses to make a store for a key that a variable names. Nothing can show that such a key has signed nothing. */
export function refuseMountedKey(variable: string): void {
  if (process.env[variable] === undefined) return;
  const rule = 'a store is only made together with a new key, since a used key could sign a second history';
  throw new AnchorlogError(
    'exists',
    `${variable} is set, but ${rule}. Run "init" without it, and mount the key that it makes`,
  );
}

/** Whether `init` has run to its end in this folder. A key without a store is no such folder, and never gets one. */
export function isInitialised(folder: string, keyFile: string): boolean {
  const has = (name: string): boolean => existsSync(pathIn(folder, name));
  return has(keyFile) && (has(STORE_FOLDER) || has(DATABASE_FILE));
}

export function requireInitialised(folder: string, keyFile: string, command: string): void {
  // If a variable names the key, a folder from `init` would not help, and reading the key says what is wrong.
  if (isAbsolute(keyFile) || existsSync(join(folder, keyFile))) return;
  throw new AnchorlogError('no-file', `${folder} has no ${keyFile}; a new folder is made by "${command} init"`);
}

export function ownerWrite(owner: Owner): Write {
  return jsonWrite(OWNER_KEY, { version: STORE_VERSION, ...owner });
}

export async function createStore(folder: string, owner: Owner, writes: readonly Write[] = []): Promise<void> {
  const store = await LevelStore.open(join(folder, STORE_FOLDER), { create: true });
  try {
    await store.commit([ownerWrite(owner), ...writes], { key: OWNER_KEY, value: undefined });
  } finally {
    await store.close();
  }
}

/** Adds to the error for an absent store why none is made, and what to do. Returns any other error as it is. */
export function explainMissingStore(error: unknown, owner: Owner): unknown {
  if (!(error instanceof StoreError && error.message.startsWith('there is no store'))) return error;
  const first = `A database gets its first store from "${programOf(owner)} init --store", in the folder where the key was made`;
  const lost = owner.role === 'log' ? 'see "anchorlog recover"' : 'make a new witness';
  return new StoreError(
    'missing',
    `${error.message}, and a used key must not start on an empty one. If the store is lost, ${lost}. ${first}`,
  );
}

/**
 * Opens the store that `init` made, checks its owner, and upgrades it if it is of version 1. It never creates a store.
 * @param otherKeys the same server's earlier and next vkeys, which are accepted as the owner too.
 */
export async function openStore(
  folder: string,
  owner: Owner,
  otherKeys: readonly string[],
  shared = false,
): Promise<Store> {
  const store = await openEngine(folder, await readDatabaseUrl(folder), { shared }).catch((error: unknown) => {
    throw explainMissingStore(error, owner);
  });
  try {
    await requireOwner(store, owner, otherKeys);
    const { version, role, vkey } = (await storedOwner(store))!;
    if (!(await needsUpgrade(store, version !== STORE_VERSION))) return store;
    if (!store.shared) {
      if (version !== STORE_VERSION)
        await store.commit([ownerWrite({ role, vkey }), await beginUpgrade(store, role === 'log')]);
      await finishUpgrade(store, role === 'log');
      return store;
    }
  } catch (error) {
    await store.close();
    throw error;
  }
  // A process of the earlier release would take the upgraded store for one with no anchors, so none may have it open.
  await store.close();
  const alone = await openStore(folder, owner, otherKeys).catch((error: unknown) => {
    if (!(error instanceof StoreError && error.code === 'locked')) throw error;
    throw new StoreError('locked', `${error.message}, and it needs an upgrade: stop them all, and start one`);
  });
  await alone.close();
  return openStore(folder, owner, otherKeys, shared);
}

export function storedOwner(store: StoreView): Promise<(Owner & { version: number }) | undefined> {
  return getJson(store, OWNER_KEY);
}

export async function requireOwner(store: StoreView, owner: Owner, otherKeys: readonly string[] = []): Promise<void> {
  const stored = await storedOwner(store);
  if (!stored) throw new StoreError('foreign', 'the store is empty or was not made by init');
  if (stored.version !== 1 && stored.version !== STORE_VERSION) {
    throw new StoreError(
      'foreign',
      `the store is of version ${stored.version}; this release reads 1 and ${STORE_VERSION}`,
    );
  }
  if (![owner.vkey, ...otherKeys].includes(stored.vkey))
    throw new StoreError('foreign', `the store belongs to another key, ${stored.vkey}`);
  if (stored.role !== owner.role) {
    throw new StoreError('foreign', `the store's mode was fixed as "${stored.role}" at init, and cannot change`);
  }
}
