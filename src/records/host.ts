import { chainTag } from '../../proofs/anchor/names.js';
import { RECOVERY_HISTORY_KEY } from '../log/admin/recovery-history.js';
import type { Log } from '../log/log.js';
import type { Job } from '../log/sequence/sequencer.js';
import { notFound } from '../service/http/problem.js';
import { toByteString } from '../store/keys.js';
import type { Store } from '../store/store.js';
import { addEvent, type LogEvent } from './events.js';
import { TenantLayout } from './storage/layout.js';
import type { StoredRecord } from './storage/rows.js';
import type { Tenant, Tenants } from './tenant.js';
import { TenantTransaction } from './transaction.js';

/** Roughly how much memory an event takes while it waits for the sequencer. */
const EVENT_BYTES = 2048;

export interface TransactionOptions {
  /** A chain that the action will open. Its rows are prefetched together with those of the whole batch. */
  chain?: string;
  /** The size of the request, which counts against the tenant's rate and its share of the pool. */
  items?: number;
  bytes?: number;
  /** Set to create the tenant's key if it has none yet. Otherwise an unknown tenant gets a 404. */
  mayCreateTenant?: boolean;
  /** Set for the log's own work, which the tenant's rate limit must not hold up. */
  isInternal?: boolean;
}

/** The same 404 whether or not another tenant has a chain of that name, so that it reveals nothing. */
export function noSuchChain(): Error {
  return notFound('the tenant has no hosted chain of that name');
}

/** Only records and settings may create a tenant. Of a tenant's other requests, only a redaction opens a chain. */
function kindOf({ mayCreateTenant, chain }: TransactionOptions): Job<unknown>['kind'] {
  if (mayCreateTenant) return 'data';
  return chain === undefined ? 'read' : 'erasure';
}

/**
 * Connects hosted records to the log. Each change runs as one job of the sequencer, so its records, anchors and events
 * are part of one atomic commit.
 */
export class Host {
  readonly log: Log;
  readonly store: Store;
  /** The current time, in Unix milliseconds. */
  readonly now: () => number;
  readonly #tenants: Tenants;

  constructor(log: Log, tenants: Tenants, now: () => number) {
    this.log = log;
    this.store = log.tree.store;
    this.now = now;
    this.#tenants = tenants;
  }

  /** Reads a tenant's committed state. Returns undefined if it has no hosted records and no settings. */
  tenant(name: string): Promise<Tenant | undefined> {
    return this.#tenants.find(name, this.store);
  }

  /** Runs `action` in the sequencer, and resolves once its changes are on disk. If it throws, nothing is changed. */
  transact<Result>(
    name: string,
    options: TransactionOptions,
    action: (transaction: TenantTransaction) => Promise<Result>,
  ): Promise<Result> {
    const { chain, items = 1, bytes = items * EVENT_BYTES, mayCreateTenant: mayBegin, isInternal: isOwn } = options;
    const layout = new TenantLayout(name);
    return this.log.submit({
      tenant: isOwn ? undefined : name,
      kind: kindOf(options),
      items,
      bytes,
      chains: chain === undefined ? [] : [toByteString(chainTag(name, chain))],
      keys: [
        RECOVERY_HISTORY_KEY,
        layout.secret(),
        layout.state(),
        ...(chain === undefined ? [] : [layout.chain(layout.chainId(chain))]),
      ],
      apply: async (tree, reads) => {
        const existing = await this.#tenants.find(name, reads);
        if (!existing && !mayBegin) throw noSuchChain();
        const created = existing ? undefined : this.#tenants.create(name);
        const transaction = new TenantTransaction(existing ?? created!.tenant, tree, reads, this.now());
        if (created) {
          transaction.writes.push(created.write);
          transaction.setState({});
        }
        return transaction.finish(await action(transaction));
      },
    });
  }

  /** Appends one event in a transaction of its own. The tenant must be hosting already. */
  recordEvent(name: string, event: LogEvent): Promise<StoredRecord> {
    return this.transact(name, { isInternal: event.type === 'access.denied' }, (transaction) =>
      addEvent(transaction, event),
    );
  }
}
