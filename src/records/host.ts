import { chainTag } from '../../proofs/anchor/names.js';
import type { Log } from '../log/log.js';
import { notFound } from '../service/http/problem.js';
import { asText } from '../store/keys.js';
import type { Store } from '../store/store.js';
import { addEvent, type LogEvent } from './events.js';
import { Ledger } from './ledger.js';
import { TenantLayout } from './storage/layout.js';
import type { StoredRecord } from './storage/rows.js';
import type { Tenant, Tenants } from './tenant.js';

/** About what an event holds of memory while it waits. */
const EVENT_BYTES = 2048;

export interface Transaction {
  /** One that it will open, to be read with the rest of its batch. */
  chain?: string;
  items?: number;
  bytes?: number;
  /** Whether a tenant that has nothing here yet gets its key. */
  mayBegin?: boolean;
  /** Set for the log's own work, which a tenant's rate must not be able to hold up. */
  isOwn?: boolean;
}

/** One answer for a chain that is not there, whoever else may have one of that name. */
export function noSuchChain(): Error {
  return notFound('the tenant has no hosted chain of that name');
}

/** The way from hosted records to the log: each change is one turn of the sequencer, and so part of one commit. */
export class Host {
  readonly log: Log;
  readonly store: Store;
  /** Gives Unix milliseconds. */
  readonly now: () => number;
  readonly #tenants: Tenants;

  constructor(log: Log, tenants: Tenants, now: () => number) {
    this.log = log;
    this.store = log.tree.store;
    this.now = now;
    this.#tenants = tenants;
  }

  /** As it is on disk. */
  tenant(name: string): Promise<Tenant | undefined> {
    return this.#tenants.find(name, this.store);
  }

  /** Resolves once all that the action did is on disk. If it throws, it did nothing. */
  transact<Result>(
    name: string,
    transaction: Transaction,
    action: (ledger: Ledger) => Promise<Result>,
  ): Promise<Result> {
    const { chain, items = 1, bytes = items * EVENT_BYTES, mayBegin, isOwn } = transaction;
    const layout = new TenantLayout(name);
    return this.log.submit({
      tenant: isOwn ? undefined : name,
      items,
      bytes,
      chains: chain === undefined ? [] : [asText(chainTag(name, chain))],
      keys: [layout.secret(), layout.state(), ...(chain === undefined ? [] : [layout.chain(layout.chainId(chain))])],
      turn: async (tree, reads) => {
        const known = await this.#tenants.find(name, reads);
        if (!known && !mayBegin) throw noSuchChain();
        const made = known ? undefined : this.#tenants.create(name);
        const ledger = new Ledger(known ?? made!.tenant, tree, reads, this.now());
        if (made) {
          ledger.writes.push(made.write);
          ledger.setState({});
        }
        return ledger.finish(await action(ledger));
      },
    });
  }

  /** For a tenant that is hosting. */
  note(name: string, event: LogEvent): Promise<StoredRecord> {
    return this.transact(name, { isOwn: event.type === 'access.denied' }, (ledger) => addEvent(ledger, event));
  }
}
