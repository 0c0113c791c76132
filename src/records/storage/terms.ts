import type { Write } from '../../store/store.js';
import type { Facets } from '../link/linking.js';
import type { Tenant } from '../tenant.js';
import type { StoredRecord } from './rows.js';

/** From the one that is likely to match fewest records. */
export const FACETS = ['task', 'actor', 'event_type'] as const;

/** The log's own events are indexed apart, or each query would find the event of the one before it. */
export function termOf({ vault }: Tenant, isOwn: boolean, facet?: keyof Facets, value = ''): Buffer {
  return vault.blind(isOwn ? 'event' : 'record', facet ?? 'any', value);
}

/** Gives the keys by which a record of one chain is found. */
export type TermWriter = (record: StoredRecord, facets: Facets) => Write[];

const NO_VALUE = Buffer.of();

/** Most records have the actor, the type and the task of the one before, so it keeps the last term of each. */
export function termWriter(tenant: Tenant, chain: string): TermWriter {
  const isOwn = chain.startsWith('_');
  const last: { value: string | undefined; term: Buffer }[] = [];
  return ({ id, time }, facets) =>
    [undefined, ...FACETS].map((facet, slot) => {
      const value = facet && facets[facet];
      if (!last[slot] || last[slot].value !== value) last[slot] = { value, term: termOf(tenant, isOwn, facet, value) };
      return { key: tenant.layout.term(last[slot].term, time, id), value: NO_VALUE };
    });
}
