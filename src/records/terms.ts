import type { Write } from '../store/store.js';
import type { Facets } from './linking.js';
import type { StoredRecord } from './rows.js';
import type { Tenant } from './tenant.js';

/** From the one that is likely to match fewest records. */
export const FACETS = ['task', 'actor', 'event_type'] as const;

/** The log's own events are indexed apart, or each query would find the event of the one before it. */
export function termOf({ vault }: Tenant, isOwn: boolean, facet?: keyof Facets, value = ''): Buffer {
  return vault.blind(isOwn ? 'event' : 'record', facet ?? 'any', value);
}

export function termWrites(tenant: Tenant, chain: string, { id, time }: StoredRecord, facets: Facets): Write[] {
  const isOwn = chain.startsWith('_');
  const terms = [termOf(tenant, isOwn), ...FACETS.map((facet) => termOf(tenant, isOwn, facet, facets[facet]))];
  return terms.map((term) => ({ key: tenant.layout.term(term, time, id), value: Buffer.of() }));
}
