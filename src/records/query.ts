import { equalBytes } from '../../proofs/encoding.js';
import { coversChain, windowOf } from '../log/auth/access.js';
import type { Grant } from '../log/auth/grant.js';
import { badRequest } from '../service/http/problem.js';
import { asText, pack } from '../store/keys.js';
import type { Host } from './host.js';
import type { Facets } from './link/linking.js';
import { hostedProfile } from './link/profiles.js';
import { recordIdIn } from './storage/layout.js';
import { findChain, getRecord, parseRecord, type ChainRow } from './storage/rows.js';
import { FACETS, termOf } from './storage/terms.js';
import type { Tenant } from './tenant.js';

/** A page ends at these bounds even if it has found nothing, so that no query holds the log for long. */
const ROWS_PER_PAGE = 2000;
const BYTES_PER_PAGE = 8 * 1024 * 1024;
/** A time, a chain's ID and a position. */
const PLACE_BYTES = 32;
const CURSOR = Buffer.from('cursor');

export interface Query extends Partial<Facets> {
  chain?: string;
  /** In Unix milliseconds: from the first, up to and without the second. */
  since?: number;
  until?: number;
  limit: number;
  cursor?: string;
}

export interface Found {
  chain: string;
  position: number;
  text: string;
}

/** In the order of the times that the records claim. It walks the index of one facet, and checks the others. */
export async function findRecords(
  host: Host,
  tenant: Tenant,
  grant: Grant,
  query: Query,
): Promise<{ records: Found[]; next: string | null }> {
  const { layout, vault } = tenant;
  const size = host.log.publication.current?.size ?? 0;
  const leading = FACETS.find((facet) => query[facet] !== undefined);
  const term = termOf(tenant, query.chain?.startsWith('_') ?? false, leading, leading && query[leading]);
  const [from, until] = windowOf(grant);
  const start = layout.term(term, Math.max(from, query.since ?? 0));
  // Sealed, because it is the place of a record that the token may not be allowed to see.
  const place =
    query.cursor === undefined ? undefined : vault.open(Buffer.from(query.cursor, 'base64url'), pack(CURSOR, term));
  if (query.cursor !== undefined && !place) throw badRequest('"cursor" is not one that this query gave');
  const resumed = place && pack(start.subarray(0, -8), place, '\0');
  const range = {
    gte: resumed && resumed.compare(start) > 0 ? resumed : start,
    lt: layout.term(term, Math.min(until, query.until ?? until)),
  };

  const rows = await host.store.scan({ ...range, limit: ROWS_PER_PAGE });
  const wanted = query.chain === undefined ? undefined : layout.chainId(query.chain);
  const chains = new Map<string, ChainRow | undefined>();
  const records: Found[] = [];
  let [bytes, walked] = [0, 0];
  while (walked < rows.length && records.length < query.limit && bytes < BYTES_PER_PAGE) {
    const id = recordIdIn(rows[walked++]!.key);
    if (wanted && !equalBytes(wanted, id.chainId)) continue;
    if (!chains.has(asText(id.chainId)))
      chains.set(asText(id.chainId), await findChain(tenant, host.store, id.chainId));
    const chain = chains.get(asText(id.chainId));
    if (!chain || !coversChain(grant, chain.name)) continue;

    const record = await getRecord(tenant, host.store, id);
    bytes += Buffer.byteLength(record.text);
    const facets = hostedProfile(chain.profile).facets(parseRecord(record));
    if (record.index >= size || FACETS.some((facet) => (query[facet] ?? facets[facet]) !== facets[facet])) continue;
    records.push({ chain: chain.name, position: id.position, text: record.text });
  }
  if (walked === rows.length && rows.length < ROWS_PER_PAGE) return { records, next: null };
  return {
    records,
    next: vault.seal(rows[walked - 1]!.key.subarray(-PLACE_BYTES), pack(CURSOR, term)).toString('base64url'),
  };
}
