import type { Write } from '../../store/store.js';
import type { Facets } from '../link/linking.js';
import type { Tenant } from '../tenant.js';
import type { StoredRecord } from './rows.js';

/** The searchable fields, starting with the one that is likely to match the fewest records. */
export const FACETS = ['task', 'actor', 'event_type'] as const;

/**
 * Returns the term under which the search index lists records with this value of a facet. With no facet, it is the term
 * of all records. The log's own events have separate terms, or each query would find the event of the query before it.
 */
export function blindTerm({ vault }: Tenant, isEventsChain: boolean, facet?: keyof Facets, value = ''): Buffer {
  return vault.blind(isEventsChain ? 'event' : 'record', facet ?? 'any', value);
}

/** Returns the writes that add a record of one chain to the search index. */
export type TermWriter = (record: StoredRecord, facets: Facets) => Write[];

const NO_VALUE = Buffer.of();

/**
 * Makes a `TermWriter` for one chain. It remembers the last term of each facet, since most records have the same actor,
 * type and task as the previous one.
 */
export function termWriter(tenant: Tenant, chain: string): TermWriter {
  const isEventsChain = chain.startsWith('_');
  const last: { value: string | undefined; term: Buffer }[] = [];
  return ({ id, time }, facets) =>
    [undefined, ...FACETS].map((facet, slot) => {
      const value = facet && facets[facet];
      if (!last[slot] || last[slot].value !== value)
        last[slot] = { value, term: blindTerm(tenant, isEventsChain, facet, value) };
      return { key: tenant.layout.term(last[slot].term, time, id), value: NO_VALUE };
    });
}
