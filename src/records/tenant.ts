import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Reads } from '../log/sequence/sequencer.js';
import { Problem } from '../service/http/problem.js';
import { checkedWrite, unsealed } from '../store/checked.js';
import type { Write } from '../store/store.js';
import { DEFAULT_SETTINGS, type Settings } from './settings.js';
import { TenantLayout } from './storage/layout.js';
import type { MasterKey } from './storage/master-key.js';
import { KEY_BYTES, Vault } from './storage/sealing.js';

export interface TenantState {
  settings: Settings;
  /** Which of its chains of events is being written: 0 before its first record, then 1, and one more after each loss. */
  eventsChain: number;
  /** How many of the restores and recoveries of the store its events tell of, or came before them. */
  setbacksNoted: number;
  /** By field, up to when content had expired at the last change of settings. A longer retention brings none back. */
  expired: [field: string, storedAt: number][];
}

/** Unlike damage to the tree, this cannot fork the log, so it fails the request and halts nothing. */
export function damagedRow(what: string): Problem {
  return new Problem(
    500,
    'damaged-record',
    `${what} is missing or damaged in the log's store; its operator can run fsck`,
  );
}

/** One tenant's part of the store, with its key. */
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

  get isHosting(): boolean {
    return this.state.eventsChain > 0;
  }

  /** Sealed to its key, so that it cannot be moved to another. */
  jsonWrite(key: Buffer, value: unknown): Write {
    return { key, value: this.vault.seal(Buffer.from(JSON.stringify(value)), key) };
  }

  openJson<T>(key: Buffer, sealed: Buffer, what: string): T {
    const plain = this.vault.open(sealed, key);
    if (!plain) throw damagedRow(what);
    return JSON.parse(plain.toString()) as T;
  }

  async getJson<T>(reads: Reads, key: Buffer, what: string): Promise<T | undefined> {
    const sealed = await reads.get(key);
    return sealed && this.openJson<T>(key, sealed, what);
  }
}

/** Reads a tenant anew for each request, so that no process acts on settings that another has changed. */
export class Tenants {
  readonly #master: MasterKey;
  /** By the wrapped key. Each has its own epoch, so one that is dropped and made again repeats no nonce. */
  readonly #vaults = new LRUCache<string, Vault>({ max: 10_000 });

  constructor(master: MasterKey) {
    this.#master = master;
  }

  async find(name: string, reads: Reads): Promise<Tenant | undefined> {
    const layout = new TenantLayout(name);
    const [secret, state] = await reads.getMany([layout.secret(), layout.state()]);
    if (!secret && !state) return undefined;
    const wrapped = secret && unsealed(layout.secret(), secret);
    if (!wrapped || !state) throw damagedRow("the tenant's key or settings");
    const id = `${name} ${wrapped.toString('latin1')}`;
    const tenant = new Tenant(name, this.#vaults.get(id) ?? new Vault(this.#master.unwrap(name, wrapped)));
    this.#vaults.set(id, tenant.vault);
    tenant.state = tenant.openJson(layout.state(), state, "the tenant's settings");
    return tenant;
  }

  /** With the write that gives it its key. */
  create(name: string): { tenant: Tenant; write: Write } {
    const secret = randomBytes(KEY_BYTES);
    const tenant = new Tenant(name, new Vault(secret));
    return { tenant, write: checkedWrite(tenant.layout.secret(), this.#master.wrap(name, secret)) };
  }
}
