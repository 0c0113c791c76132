import { DEFAULT_SETTINGS, describeSettings, type Settings } from '../records/settings.js';
import { tenantNames } from '../records/storage/layout.js';
import { MasterKey } from '../records/storage/master-key.js';
import { Tenants } from '../records/tenant.js';
import { Unread } from './reading.js';
import type { ReadOnlyStore } from './store-reading.js';

type Rules = Pick<Settings, 'content_retention_seconds' | 'protected_fields' | 'former_fields'>;

export interface Retention {
  /** Null if none was asked for. No other tenant is ever named, since each is somebody else's customer. */
  tenant: string | null;
  /** Each set of rules that is in force, with how many tenants have it. */
  rules: (Rules & { tenants: number })[];
  /** Of the tenant that was asked for. */
  vocabulary: { version: string } | null;
}

export async function readRetention(store: ReadOnlyStore, masterKeyFile: string, asked?: string): Promise<Retention> {
  const distinct = new Map<string, Retention['rules'][number]>();
  let tenants: Tenants | undefined;
  let settings = DEFAULT_SETTINGS;
  for await (const name of tenantNames(store)) {
    if (name !== (asked ?? name)) continue;
    tenants ??= new Tenants(await MasterKey.read(masterKeyFile));
    const tenant = await tenants.find(name, store);
    if (!tenant) continue;
    settings = tenant.state.settings;
    const { content_retention_seconds, protected_fields, former_fields } = settings;
    const rules = { content_retention_seconds, protected_fields, former_fields };
    const key = JSON.stringify(rules);
    distinct.set(key, { ...rules, tenants: (distinct.get(key)?.tenants ?? 0) + 1 });
  }
  if (asked === undefined) {
    return { tenant: null, rules: [...distinct.keys()].sort().map((key) => distinct.get(key)!), vocabulary: null };
  }
  // To show the defaults would hide a misspelt name.
  if (distinct.size === 0) throw new Unread(`the log has no hosted records and no settings of the tenant ${asked}`);
  return { tenant: asked, rules: [...distinct.values()], vocabulary: describeSettings(settings).vocabulary };
}
