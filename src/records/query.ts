import { equalBytes } from '../../proofs/encoding.js';
import { coversChain, recordTimeWindow } from '../log/auth/access.js';
import type { Grant } from '../log/auth/grant.js';
import { badRequest } from '../service/http/problem.js';
import { pack, toByteString } from '../store/keys.js';
import type { Host } from './host.js';
import type { Facets } from './link/linking.js';
import { hostedProfile } from './link/profiles.js';
import { recordIdFromKey } from './storage/layout.js';
import { expiredCount, findChain, getRecord, isExpiredProblem, parseRecord, type ChainRow } from './storage/rows.js';
import { requireSoundIndex } from './storage/search-index.js';
import { blindTerm, FACETS } from './storage/terms.js';
import { damagedRow, type Tenant } from './tenant.js';

/** A page ends at these bounds even if it has found nothing, so that no query holds the log for long. */
const ROWS_PER_PAGE = 2000;
const BYTES_PER_PAGE = 8 * 1024 * 1024;
/** The length of the end of an index key, which is what a cursor holds: a time, a chain's ID and a position. */
const KEY_SUFFIX_BYTES = 32;
const CURSOR = Buffer.from('cursor');

export interface Query extends Partial<Facets> {
  chain?: string;
  /** In Unix milliseconds. `since` is inclusive, and `until` is exclusive. */
  since?: number;
  until?: number;
  limit: number;
  cursor?: string;
}

export interface FoundRecord {
  chain: string;
  position: number;
  text: string;
}

/**
 * Returns one page of the published records that match a query, ordered by the times that they claim. It scans the
 * index of the most selective facet in the query, and checks the other facets on each record.
 */
export async function findRecords(
  host: Host,
  tenant: Tenant,
  grant: Grant,
  query: Query,
): Promise<{ records: FoundRecord[]; next: string | null }> {
  const { layout, vault } = tenant;
  const publishedSize = host.log.publication.current?.size ?? 0;
  const indexedFacet = FACETS.find((facet) => query[facet] !== undefined);
  const term = blindTerm(
    tenant,
    query.chain?.startsWith('_') ?? false,
    indexedFacet,
    indexedFacet && query[indexedFacet],
  );
  const [from, until] = recordTimeWindow(grant);
  const start = layout.term(term, Math.max(from, query.since ?? 0));
  // The cursor is encrypted, because it may point at a record that the token is not allowed to see.
  const keySuffix =
    query.cursor === undefined ? undefined : vault.open(Buffer.from(query.cursor, 'base64url'), pack(CURSOR, term));
  if (query.cursor !== undefined && !keySuffix) throw badRequest('"cursor" is not one that this query gave');
  // Replace the 8-byte time at the end of `start` with the cursor. The zero byte gives the first key after it.
  const resumeKey = keySuffix && pack(start.subarray(0, -8), keySuffix, '\0');
  const range = {
    gte: resumeKey && resumeKey.compare(start) > 0 ? resumeKey : start,
    lt: layout.term(term, Math.min(until, query.until ?? until)),
  };

  await requireSoundIndex(host.store, tenant, query.chain);
  const rows = await host.store.scan({ ...range, limit: ROWS_PER_PAGE });
  const wantedChainId = query.chain === undefined ? undefined : layout.chainId(query.chain);
  const chains = new Map<string, ChainRow | undefined>();
  const records: FoundRecord[] = [];
  let bytes = 0;
  let scanned = 0;
  while (scanned < rows.length && records.length < query.limit && bytes < BYTES_PER_PAGE) {
    const id = recordIdFromKey(rows[scanned++]!.key);
    if (wantedChainId && !equalBytes(wantedChainId, id.chainId)) continue;
    if (!chains.has(toByteString(id.chainId)))
      chains.set(toByteString(id.chainId), await findChain(tenant, host.store, id.chainId));
    const chain = chains.get(toByteString(id.chainId));
    if (!chain) throw damagedRow('a chain that the search index lists');
    if (!coversChain(grant, chain.name) || id.position <= expiredCount(chain)) continue;

    const record = await getRecord(tenant, host.store, id).catch((error: unknown) => {
      if (!isExpiredProblem(error)) throw error;
    });
    if (!record) continue;
    bytes += Buffer.byteLength(record.text);
    const facets = hostedProfile(chain.profile).facets(parseRecord(record));
    if (record.index >= publishedSize || FACETS.some((facet) => (query[facet] ?? facets[facet]) !== facets[facet]))
      continue;
    records.push({ chain: chain.name, position: id.position, text: record.text });
  }
  if (scanned === rows.length && rows.length < ROWS_PER_PAGE) return { records, next: null };
  return {
    records,
    next: vault.seal(rows[scanned - 1]!.key.subarray(-KEY_SUFFIX_BYTES), pack(CURSOR, term)).toString('base64url'),
  };
}
