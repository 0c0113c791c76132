// Keeps a search from being silently short when rows of the search index are lost. An index cannot show what it lacks,
// so a search relies on what the background check has noted, and on a sample of its own.

import { checkedWrite, stripChecksum } from '../../store/checked.js';
import type { Store } from '../../store/store.js';
import { hostedProfile } from '../link/profiles.js';
import { damagedRow, type Tenant } from '../tenant.js';
import { prefixRange, recordIdFromKey, type RecordId } from './layout.js';
import { expiredCount, findChain, openRecord, parseRecord, type ChainRow, type StoredRecord } from './rows.js';
import { termWriter } from './terms.js';

const SAMPLED_CHAINS = 4;

/** Returns the key of an index row that the record should have and lacks, if there is one. */
export async function missingIndexKey(
  store: Store,
  tenant: Tenant,
  { name, profile }: ChainRow,
  record: StoredRecord,
): Promise<Buffer | undefined> {
  const terms = termWriter(tenant, name)(record, hostedProfile(profile).facets(parseRecord(record)));
  const missing = terms[(await store.getMany(terms.map(({ key }) => key))).indexOf(undefined)]?.key;
  return missing && !(await hasExpired(store, tenant, record.id)) ? missing : undefined;
}

async function hasExpired(store: Store, tenant: Tenant, { chainId, position }: RecordId): Promise<boolean> {
  return position <= expiredCount(await findChain(tenant, store, chainId));
}

/** Makes the tenant's searches fail, in every process and after a restart, until this row is back or has expired. */
export async function noteMissingIndexKey(store: Store, tenant: Tenant, missing: Buffer): Promise<void> {
  if (!(await isNotedRowMissing(store, tenant))) await store.commit([checkedWrite(tenant.layout.lostTerm(), missing)]);
}

async function isNotedRowMissing(store: Store, tenant: Tenant): Promise<boolean> {
  const { layout } = tenant;
  const note = await store.get(layout.lostTerm());
  const key = note && stripChecksum(layout.lostTerm(), note);
  return key !== undefined && !(await store.get(key)) && !(await hasExpired(store, tenant, recordIdFromKey(key)));
}

/**
 * Checks the index as far as one search can afford: the noted row, and the rows of the newest record of the chain that
 * is searched, or else of a few chains.
 * @throws a 500 problem.
 */
export async function requireSoundIndex(store: Store, tenant: Tenant, chain: string | undefined): Promise<void> {
  const { layout } = tenant;
  const lacksNewest = async (chainId: Uint8Array): Promise<boolean> => {
    // Damage to a chain or a record is reported by the searches that reach it, and must not fail the others.
    const row = await findChain(tenant, store, chainId).catch(() => undefined);
    if (!row) return false;
    const id = { chainId, position: row.length };
    const record = openRecord(tenant, id, await store.get(layout.record(id)));
    return record !== undefined && (await missingIndexKey(store, tenant, row, record)) !== undefined;
  };
  const sample =
    chain === undefined
      ? (await store.scan({ ...prefixRange(layout.chain()), limit: SAMPLED_CHAINS })).map(({ key }) =>
          key.subarray(layout.chain().length),
        )
      : [layout.chainId(chain)];
  const findings = await Promise.all([isNotedRowMissing(store, tenant), ...sample.map(lacksNewest)]);
  if (findings.includes(true)) throw damagedRow('part of the search index');
}
