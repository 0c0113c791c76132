// This folder has the operator's tasks on hosted records: opening the master key (`master-key-check.ts`), rotating it
// (this file), and the checks of `fsck` (`check.ts`). A repair may rebuild an index entry or erase damaged content, but
// it never makes up a record. Every task must be safe to run again after a crash.

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { LogConfig } from '../../log/config.js';
import { openLogStore } from '../../log/folder.js';
import { LOG_LAYOUT } from '../../log/log.js';
import type { FsckResult } from '../../service/admin/fsck.js';
import { requireFinished } from '../../service/store-mark.js';
import { checkedValue, checkedWrite } from '../../store/checked.js';
import type { Store, Write } from '../../store/store.js';
import { Tree } from '../../tree/tree.js';
import { purgeErased } from '../erasure.js';
import { tenantNames } from '../storage/layout.js';
import { resealNames } from '../storage/name-rows.js';
import { Tenants } from '../tenant.js';
import { findHostedFaults } from './check.js';
import { hasHostedTenants, masterCheckWrite, openMasterKey, readMasterKey, wrappedKeys } from './master-key-check.js';

const MAX_LOSSES_LISTED = 20;

async function openTenants(folder: string, config: LogConfig, store: Store): Promise<Tenants> {
  return new Tenants(await readMasterKey(folder, config, store));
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

/**
 * Encrypts every tenant's key and every chain's name under a new master key. The key file holds both keys until the
 * last step, so after a crash everything can still be decrypted, and the next run finishes the rotation. A lost
 * key is replaced if no hosted record needs it, and none is then `retired`.
 */
export function rotateMasterKey(folder: string): Promise<{ tenants: number; retired?: string }> {
  return withStore(folder, async (store, config) => {
    const isLost = !existsSync(resolve(folder, config.master_key_file));
    const current = await openMasterKey(folder, config, store, { replaceLost: true });
    if (isLost) return { tenants: 0 };
    const master = await current.beginRotation();
    const writes: Write[] = [];
    for await (const { name, key, sealed } of wrappedKeys(store)) {
      writes.push(checkedWrite(key, master.wrap(name, master.unwrap(name, checkedValue(store, key, sealed)))));
    }
    await store.commit([...writes, masterCheckWrite(master)]);
    // Purge the old values from the store's files too. With them, the old master key would still open every record.
    await store.purge(writes.map(({ key }) => key));
    await resealNames(store, master);
    return { tenants: writes.length, retired: await master.finishRotation() };
  });
}

/** Checks the hosted records, and merges the result into `tree`, which is the report of `fsck` on an undamaged tree. */
export function checkHosted(folder: string, tree: FsckResult, repair: boolean): Promise<FsckResult> {
  return withStore(folder, async (store, config) => {
    if (!(await hasHostedTenants(store))) return tree;
    const tenants = await openTenants(folder, config, store);
    const losses: string[] = [];
    // The report names only the first fault of each kind.
    let repairable: string | undefined;
    let unrepairable: string | undefined;
    for await (const { what, repairWrites: mend, isLoss } of findHostedFaults(
      await Tree.open(store, LOG_LAYOUT),
      tenants,
    )) {
      if (isLoss) losses.push(what);
      else if (mend) repairable ??= what;
      else unrepairable ??= what;
      if (mend && repair) await store.commit(mend);
    }
    if (repairable && repair) await purgeErased(store, tenantNames(store));

    const notes = [tree.advice, ...describeLosses(losses)];
    if (unrepairable)
      notes.push('No repair can make a record: restore a backup, or have its writer send it again as it was linked.');
    else if (repairable && !repair) notes.push('--repair can mend this.');
    let { state } = tree;
    if (unrepairable || (repairable && !repair)) state = 'damaged';
    else if (repairable) state = 'repaired';
    return {
      ...tree,
      state,
      damage: unrepairable ?? tree.damage ?? repairable ?? null,
      advice: notes.filter(Boolean).join(' ') || null,
    };
  });
}

/** Returns a sentence for each hosted chain that has more records anchored than stored, up to `MAX_LOSSES_LISTED`. */
export function findLosses(folder: string): Promise<string[]> {
  return withStore(folder, async (store, config) => {
    if (!(await hasHostedTenants(store))) return [];
    const faults = findHostedFaults(await Tree.open(store, LOG_LAYOUT), await openTenants(folder, config, store), {
      lossesOnly: true,
    });
    const losses: string[] = [];
    for await (const { what } of faults) losses.push(what);
    return describeLosses(losses);
  });
}

function describeLosses(losses: readonly string[]): string[] {
  const more = losses.length > MAX_LOSSES_LISTED ? [`So have ${losses.length - MAX_LOSSES_LISTED} more chains.`] : [];
  return [...losses.slice(0, MAX_LOSSES_LISTED).map((loss) => `${loss[0]!.toUpperCase()}${loss.slice(1)}.`), ...more];
}
