import type { LogConfig } from '../../log/config.js';
import { openLogStore } from '../../log/folder.js';
import { LOG_LAYOUT } from '../../log/log.js';
import { requireFinished } from '../../service/store-mark.js';
import type { Store } from '../../store/store.js';
import { systemClock } from '../../time/clock.js';
import { Tree } from '../../tree/tree.js';
import type { MasterKey } from '../storage/master-key.js';
import { Tenants } from '../tenant.js';
import { TenantTransaction } from '../transaction.js';
import { openMasterKey } from './master-key-check.js';

/** The hosted records of a stopped log. Nothing can be signed meanwhile, so a transaction may add no leaf. */
export interface StoppedHost {
  tree: Tree;
  config: LogConfig;
  /** Runs `action` and commits its writes. A tenant that the store lacks is created, if `action` writes anything. */
  transact<Result>(tenant: string, action: (transaction: TenantTransaction) => Promise<Result>): Promise<Result>;
}

export async function withStoppedHost<T>(folder: string, work: (host: StoppedHost) => Promise<T>): Promise<T> {
  const { store, config } = await openLogStore(folder);
  try {
    return await work(await stoppedHost(store, config, () => openMasterKey(folder, config, store)));
  } finally {
    await store.close();
  }
}

/** @param openKey is called at the first transaction, since a log that has hosted nothing needs no master key. */
export async function stoppedHost(
  store: Store,
  config: LogConfig,
  openKey: () => Promise<MasterKey>,
): Promise<StoppedHost> {
  await requireFinished(store);
  const tree = await Tree.open(store, LOG_LAYOUT);
  let tenants: Tenants | undefined;
  const transact: StoppedHost['transact'] = async (name, action) => {
    tenants ??= new Tenants(await openKey());
    const existing = await tenants.find(name, store);
    const created = existing ? undefined : tenants.create(name);
    const batch = tree.beginBatch(systemClock());
    const transaction = new TenantTransaction(existing ?? created!.tenant, batch, store, Date.now());
    const result = await action(transaction);
    if (transaction.writes.length === 0) return result;
    if (created) {
      transaction.writes.push(created.write);
      transaction.setState({});
    }
    await store.commit(transaction.finish(result).writes!);
    return result;
  };
  return { tree, config, transact };
}
