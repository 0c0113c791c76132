import type { LogConfig } from '../../log/config.js';
import { openLogStore } from '../../log/folder.js';
import { LOG_LAYOUT } from '../../log/log.js';
import { requireFinished } from '../../service/store-mark.js';
import { systemClock } from '../../time/clock.js';
import { Tree } from '../../tree/tree.js';
import { Tenants } from '../tenant.js';
import { TenantTransaction } from '../transaction.js';
import { openMasterKey } from './maintenance.js';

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
    await requireFinished(store);
    const tree = await Tree.open(store, LOG_LAYOUT);
    let opening: Promise<Tenants> | undefined;
    const transact: StoppedHost['transact'] = async (name, action) => {
      const tenants = await (opening ??= openMasterKey(folder, config, store).then((master) => new Tenants(master)));
      const existing = await tenants.find(name, store);
      const created = existing ? undefined : tenants.create(name);
      const transaction = new TenantTransaction(
        existing ?? created!.tenant,
        tree.beginBatch(systemClock()),
        store,
        Date.now(),
      );
      const result = await action(transaction);
      if (transaction.writes.length === 0) return result;
      if (created) {
        transaction.writes.push(created.write);
        transaction.setState({});
      }
      await store.commit(transaction.finish(result).writes!);
      return result;
    };
    return await work({ tree, config, transact });
  } finally {
    await store.close();
  }
}
