// Ties a store to one master key. Under any other key, new rows would be sealed that the true key cannot open.

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { AnchorlogError } from '../../../proofs/errors.js';
import { MASTER_KEY_FILE, type LogConfig } from '../../log/config.js';
import { openEngine } from '../../service/engine.js';
import { MASTER_CHECK_KEY } from '../../service/folder.js';
import { checkedWrite, stripChecksum } from '../../store/checked.js';
import { withWriteLock } from '../../store/sharing.js';
import type { Store, Write } from '../../store/store.js';
import { TenantLayout, tenantNames } from '../storage/layout.js';
import { MasterKey } from '../storage/master-key.js';
import { hasNames, opensAnyName } from '../storage/name-rows.js';

type Reader = Pick<Store, 'get' | 'scan'>;

const IF_LOST =
  'If that is lost, run "anchorlog rotate-master-key" with no file there, which gives up the chains\' names';

/** Yields each tenant's wrapped key. `key` is its key in the store, and `sealed` still has the store's checksum. */
export async function* wrappedKeys(store: Reader): AsyncGenerator<{ name: string; key: Buffer; sealed: Buffer }> {
  for await (const name of tenantNames(store)) {
    const key = new TenantLayout(name).secret();
    const sealed = await store.get(key);
    if (sealed) yield { name, key, sealed };
  }
}

export async function hasHostedTenants(store: Reader): Promise<boolean> {
  return !(await wrappedKeys(store).next()).done;
}

/** The write of the check value, which only this master key opens. */
export function masterCheckWrite(master: MasterKey): Write {
  return checkedWrite(MASTER_CHECK_KEY, master.seal('', MASTER_CHECK_KEY));
}

/**
 * Refuses a master key that is not the store's. Without a sound check value that it opens, the key must open what the
 * store has sealed, and only a store with none of either takes any key.
 * @returns whether the check value is this key's already.
 * @throws `bad-key`
 */
export async function requireOwnMasterKey(store: Reader, master: MasterKey): Promise<boolean> {
  const stored = await store.get(MASTER_CHECK_KEY);
  const check = stored && stripChecksum(MASTER_CHECK_KEY, stored);
  const isBound = check !== undefined && master.open(check, MASTER_CHECK_KEY) !== undefined;
  for await (const { name, key, sealed } of wrappedKeys(store)) {
    const wrapped = stripChecksum(key, sealed);
    // One tenant's key is enough to show that this is the right master key: `unwrap` throws if it is not.
    if (wrapped && master.unwrap(name, wrapped)) return isBound;
  }
  if (isBound || (!check && !(await hasNames(store))) || (await opensAnyName(store, master))) return isBound;
  throw new AnchorlogError('bad-key', `${master.path} is not the master key of this store: put that back. ${IF_LOST}`);
}

/** Reads the store's master key, and changes nothing. @throws `no-file`, or `bad-key` if it is another key. */
export async function readMasterKey(folder: string, config: LogConfig, store: Reader): Promise<MasterKey> {
  const path = resolve(folder, config.master_key_file);
  if (!existsSync(path) && (await hasHostedTenants(store)))
    throw new AnchorlogError('no-file', `the store has hosted records, and their master key ${path} is missing`);
  const master = await MasterKey.read(path);
  await requireOwnMasterKey(store, master);
  return master;
}

/**
 * Reads the master key for a caller that will seal with it, and ties the store to it. A missing key is replaced only if
 * no hosted record needs it.
 * @param replaceLost the operator has asked for a new key.
 * @throws `no-file`, or `bad-key` if the file holds another master key.
 */
export async function openMasterKey(
  folder: string,
  config: LogConfig,
  store: Store,
  { replaceLost = false } = {},
): Promise<MasterKey> {
  const path = resolve(folder, config.master_key_file);
  if (existsSync(path) || (await hasHostedTenants(store))) {
    const master = await readMasterKey(folder, config, store);
    if (await requireOwnMasterKey(store, master)) return master;
    // Check again under the lock, since another process may be starting with another key.
    await withWriteLock(store, async (commit) => {
      if (!(await requireOwnMasterKey(store, master))) await commit([masterCheckWrite(master)]);
    });
    return master;
  }
  // Processes that share a database would each create a different key. And a key that is kept elsewhere is more likely
  // not mounted than lost.
  if (!replaceLost && (store.shared || (config.master_key_file !== MASTER_KEY_FILE && (await hasNames(store)))))
    throw new AnchorlogError('no-file', `the master key ${path} is missing: copy it there. ${IF_LOST}`);
  const master = await MasterKey.create(path);
  await store.commit([masterCheckWrite(master)]);
  return master;
}

/** Gives a log's unused Level store its master key at once, so that all copies of the folder have the same key. */
export async function createMasterKey(folder: string, file = MASTER_KEY_FILE): Promise<void> {
  const path = resolve(folder, file);
  const master = await (existsSync(path) ? MasterKey.read(path) : MasterKey.create(path));
  const store = await openEngine(folder, undefined);
  await store.commit([masterCheckWrite(master)]).finally(() => store.close());
}
