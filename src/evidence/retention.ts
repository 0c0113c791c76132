import { DEFAULT_SETTINGS, describeSettings, type Settings } from '../records/settings.js';
import { tenantNames } from '../records/storage/layout.js';
import { MasterKey } from '../records/storage/master-key.js';
import { Tenants } from '../records/tenant.js';
import { PublishableError } from './gaps.js';
import type { ReadOnlyStore } from './read-only-store.js';

type Rules = Pick<
  Settings,
  'record_retention_seconds' | 'content_retention_seconds' | 'protected_fields' | 'former_fields'
>;

export interface Retention {
  /**
   * The tenant that was asked for, or null. No other tenant is ever named, because they are the vendor's other
   * customers.
   */
  tenant: string | null;
  /** Each set of rules that is in force, with how many tenants have it. */
  rules: (Rules & { tenants: number })[];
  /** The vocabulary of the tenant that was asked for. */
  vocabulary: { version: string } | null;
}

export async function readRetention(
  store: ReadOnlyStore,
  masterKeyFile: string,
  onlyTenant?: string,
): Promise<Retention> {
  const distinct = new Map<string, Retention['rules'][number]>();
  let tenants: Tenants | undefined;
  let settings = DEFAULT_SETTINGS;
  for await (const name of tenantNames(store)) {
    if (onlyTenant !== undefined && name !== onlyTenant) continue;
    tenants ??= new Tenants(await MasterKey.read(masterKeyFile));
    const tenant = await tenants.find(name, store);
    if (!tenant) continue;
    settings = tenant.state.settings;
    const { record_retention_seconds, content_retention_seconds, protected_fields, former_fields } = settings;
    const rules = { record_retention_seconds, content_retention_seconds, protected_fields, former_fields };
    const key = JSON.stringify(rules);
    distinct.set(key, { ...rules, tenants: (distinct.get(key)?.tenants ?? 0) + 1 });
  }
  if (onlyTenant === undefined) {
    return { tenant: null, rules: [...distinct.keys()].sort().map((key) => distinct.get(key)!), vocabulary: null };
  }
  // Do not fall back to the default settings, because that would hide a misspelt name.
  if (distinct.size === 0)
    throw new PublishableError(`the log has no hosted records and no settings of the tenant ${onlyTenant}`);
  return { tenant: onlyTenant, rules: [...distinct.values()], vocabulary: describeSettings(settings).vocabulary };
}
