import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { AnchorlogError } from '../../../proofs/errors.js';
import { MASTER_KEY_FILE, type LogConfig } from '../../log/config.js';
import { openLogStore } from '../../log/folder.js';
import { LOG_LAYOUT } from '../../log/log.js';
import type { Health } from '../../service/admin/fsck.js';
import { requireFinished } from '../../service/store-mark.js';
import { checkedValue, checkedWrite, unsealed } from '../../store/checked.js';
import type { Store, Write } from '../../store/store.js';
import { Tree } from '../../tree/tree.js';
import { purgeErased } from '../erasure.js';
import { TenantLayout, tenantNames } from '../storage/layout.js';
import { MasterKey } from '../storage/master-key.js';
import { resealNames } from '../storage/name-rows.js';
import { Tenants } from '../tenant.js';
import { hostedFaults } from './check.js';

const LOSSES_NAMED = 20;

async function* wrappedKeys(store: Store): AsyncGenerator<{ name: string; key: Buffer; sealed: Buffer }> {
  for await (const name of tenantNames(store)) {
    const key = new TenantLayout(name).secret();
    const sealed = await store.get(key);
    if (sealed) yield { name, key, sealed };
  }
}

/** The key is made when it is first needed, and never while the store holds a tenant's key that another wrapped. */
export async function openMasterKey(folder: string, config: LogConfig, store: Store): Promise<MasterKey> {
  const path = resolve(folder, config.master_key_file);
  const master = existsSync(path) ? await MasterKey.read(path) : undefined;
  for await (const { name, key, sealed } of wrappedKeys(store)) {
    if (!master)
      throw new AnchorlogError('no-file', `the store has hosted records, and their master key ${path} is missing`);
    const wrapped = unsealed(key, sealed);
    if (wrapped && master.unwrap(name, wrapped)) break;
  }
  // Each copy of the folder would make a key of its own.
  if (!master && store.shared) throw new AnchorlogError('no-file', `the master key ${path} is missing: copy it there`);
  return master ?? MasterKey.create(path);
}

/** For a new folder, so that all its copies have the same. */
export async function createMasterKey(folder: string): Promise<void> {
  const path = resolve(folder, MASTER_KEY_FILE);
  if (!existsSync(path)) await MasterKey.create(path);
}

async function openTenants(folder: string, config: LogConfig, store: Store): Promise<Tenants> {
  return new Tenants(await openMasterKey(folder, config, store));
}

async function withStore<T>(folder: string, action: (store: Store, config: LogConfig) => Promise<T>): Promise<T> {
  const { store, config } = await openLogStore(folder);
  try {
    await requireFinished(store);
    return await action(store, config);
  } finally {
    await store.close();
  }
}

/** Puts every tenant's key and chain's name under a new master key. An interrupted run is finished by the next. */
export function rotateMasterKey(folder: string): Promise<{ tenants: number; retired: string }> {
  return withStore(folder, async (store, config) => {
    const master = await (await openMasterKey(folder, config, store)).beginRotation();
    const writes: Write[] = [];
    for await (const { name, key, sealed } of wrappedKeys(store)) {
      writes.push(checkedWrite(key, master.wrap(name, master.unwrap(name, checkedValue(store, key, sealed)))));
    }
    await store.commit(writes);
    // What the old key wrapped must leave the files too, or it would still open every record.
    await store.purge(writes.map(({ key }) => key));
    await resealNames(store, master);
    return { tenants: writes.length, retired: await master.finishRotation() };
  });
}

async function hasHosted(store: Store): Promise<boolean> {
  return !(await wrappedKeys(store).next()).done;
}

/** Adds what the hosted records show to what `fsck` found of a sound tree. */
export function checkHosted(folder: string, tree: Health, repair: boolean): Promise<Health> {
  return withStore(folder, async (store, config) => {
    if (!(await hasHosted(store))) return tree;
    const tenants = await openTenants(folder, config, store);
    const losses: string[] = [];
    let [mendable, lasting]: (string | undefined)[] = [];
    for await (const { what, mend, isLoss } of hostedFaults(await Tree.open(store, LOG_LAYOUT), tenants)) {
      if (isLoss) losses.push(what);
      else if (mend) mendable ??= what;
      else lasting ??= what;
      if (mend && repair) await store.commit(mend);
    }
    if (mendable && repair)
      for await (const name of tenantNames(store)) await purgeErased(store, new TenantLayout(name));

    const notes = [tree.advice, ...describeLosses(losses)];
    if (lasting)
      notes.push('No repair can make a record: restore a backup, or have its writer send it again as it was linked.');
    else if (mendable && !repair) notes.push('--repair can mend this.');
    const state = lasting || (mendable && !repair) ? 'damaged' : mendable ? 'repaired' : tree.state;
    return {
      ...tree,
      state,
      damage: lasting ?? tree.damage ?? mendable ?? null,
      advice: notes.filter(Boolean).join(' ') || null,
    };
  });
}

/** One sentence for each hosted chain that has anchors past its records. */
export function findLosses(folder: string): Promise<string[]> {
  return withStore(folder, async (store, config) => {
    if (!(await hasHosted(store))) return [];
    const faults = hostedFaults(await Tree.open(store, LOG_LAYOUT), await openTenants(folder, config, store), {
      lossesOnly: true,
    });
    const losses: string[] = [];
    for await (const { what } of faults) losses.push(what);
    return describeLosses(losses);
  });
}

function describeLosses(losses: readonly string[]): string[] {
  const more = losses.length > LOSSES_NAMED ? [`So have ${losses.length - LOSSES_NAMED} more chains.`] : [];
  return [...losses.slice(0, LOSSES_NAMED).map((loss) => `${loss[0]!.toUpperCase()}${loss.slice(1)}.`), ...more];
}
