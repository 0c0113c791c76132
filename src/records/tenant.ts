import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { BatchReads } from '../log/sequence/sequencer.js';
import { Problem } from '../service/http/problem.js';
import { checkedWrite, stripChecksum } from '../store/checked.js';
import type { Write } from '../store/store.js';
import { DEFAULT_SETTINGS, type Settings } from './settings.js';
import { TenantLayout } from './storage/layout.js';
import type { MasterKey } from './storage/master-key.js';
import { KEY_BYTES, Vault } from './storage/sealing.js';

export interface TenantState {
  settings: Settings;
  /**
   * The number of the current events chain: 0 before the tenant's first record, then 1, and one more after each loss.
   */
  eventsChain: number;
  /** The earliest events chain that may have a loss which the operator has not accepted, if not the current one. */
  firstLostChain?: number;
  /** When the settings last changed, in Unix milliseconds, so that a lost change that is repeated undoes no later one. */
  settingsChangedAt?: number;
  /**
   * How many of the store's restores and recoveries need no further event: they have one, or came before hosting began.
   */
  setbacksNoted: number;
  /** Each field's expiry cutoff at the last change of settings, so that a longer retention brings no content back. */
  expired: [field: string, storedAt: number][];
}

/**
 * The error for a missing or damaged row. Unlike damage to the tree, this cannot fork the log, so it only fails the
 * request and does not halt the server.
 */
export function damagedRow(what: string): Problem {
  return new Problem(
    500,
    'damaged-record',
    `${what} is missing or damaged in the log's store; its operator can run fsck`,
  );
}

/** One tenant's store keys, encryption key and state, as read for one request. */
export class Tenant {
  readonly name: string;
  readonly layout: TenantLayout;
  readonly vault: Vault;
  state: TenantState = { settings: DEFAULT_SETTINGS, eventsChain: 0, setbacksNoted: 0, expired: [] };

  constructor(name: string, vault: Vault) {
    this.name = name;
    this.layout = new TenantLayout(name);
    this.vault = vault;
  }

  /** Whether the tenant has ever appended a record. Before that, it may have settings but has no events chain. */
  get isHosting(): boolean {
    return this.state.eventsChain > 0;
  }

  /** Encrypts a JSON value with its store key as associated data, so that it cannot be moved to another key. */
  jsonWrite(key: Buffer, value: unknown): Write {
    return { key, value: this.vault.seal(Buffer.from(JSON.stringify(value)), key) };
  }

  openJson<T>(key: Buffer, sealed: Buffer, what: string): T {
    const plain = this.vault.open(sealed, key);
    if (!plain) throw damagedRow(what);
    return JSON.parse(plain.toString()) as T;
  }

  async getJson<T>(reads: BatchReads, key: Buffer, what: string): Promise<T | undefined> {
    const sealed = await reads.get(key);
    return sealed && this.openJson<T>(key, sealed, what);
  }
}

/**
 * Finds and creates tenants. A tenant's state is read again for each request, so that no process acts on settings that
 * another process has changed.
 */
export class Tenants {
  readonly #master: MasterKey;
  /**
   * Vaults by tenant and wrapped key. Each has its own random epoch, so making an evicted one again repeats no nonce.
   */
  readonly #vaults = new LRUCache<string, Vault>({ max: 10_000 });

  constructor(master: MasterKey) {
    this.#master = master;
  }

  async find(name: string, reads: BatchReads): Promise<Tenant | undefined> {
    const layout = new TenantLayout(name);
    const [secret, state] = await reads.getMany([layout.secret(), layout.state()]);
    if (!secret && !state) return undefined;
    const wrapped = secret && stripChecksum(layout.secret(), secret);
    if (!wrapped || !state) throw damagedRow("the tenant's key or settings");
    const id = `${name} ${wrapped.toString('latin1')}`;
    const tenant = new Tenant(name, this.#vaults.get(id) ?? new Vault(this.#master.unwrap(name, wrapped)));
    this.#vaults.set(id, tenant.vault);
    const stored = tenant.openJson<TenantState>(layout.state(), state, "the tenant's settings");
    // Settings that an earlier release stored lack those that were added since.
    tenant.state = { ...stored, settings: { ...DEFAULT_SETTINGS, ...stored.settings } };
    return tenant;
  }

  /** Makes a tenant with a new key. It exists once the caller commits `write` and the tenant's state. */
  create(name: string): { tenant: Tenant; write: Write } {
    const secret = randomBytes(KEY_BYTES);
    const tenant = new Tenant(name, new Vault(secret));
    return { tenant, write: checkedWrite(tenant.layout.secret(), this.#master.wrap(name, secret)) };
  }
}
