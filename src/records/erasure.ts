import { toByteString } from '../store/keys.js';
import type { Store } from '../store/store.js';
import { addEvent, LOG_ACTOR, type LogEvent } from './events.js';
import type { Host } from './host.js';
import { NHE_CONTENT_FIELD, retentionByField } from './settings.js';
import { contentIdFromKey, prefixRange, type ContentId, type TenantLayout } from './storage/layout.js';
import { contentIdOf, findChain, type StoredRecord } from './storage/rows.js';
import type { Tenant } from './tenant.js';
import type { TenantTransaction } from './transaction.js';

const EXPIRED_PER_EVENT = 500;
const PURGE_BATCH_SIZE = 10_000;

/**
 * Returns a time in Unix milliseconds for each field whose content can expire. Content that was stored at or before
 * that time has expired.
 */
export function expiryCutoffs({ state }: Tenant, now: number): Map<string, number> {
  const byField = new Map(state.expired);
  for (const [field, seconds] of retentionByField(state.settings)) {
    byField.set(field, Math.max(byField.get(field) ?? 0, now - seconds * 1000));
  }
  return byField;
}

/** Content counts as erased as soon as its retention runs out, even if housekeeping has not deleted it yet. */
export function hasExpired(tenant: Tenant, { storedAt }: StoredRecord, field: string, now: number): boolean {
  return storedAt <= (expiryCutoffs(tenant, now).get(field) ?? -1);
}

/** Deletes content, and marks it to be purged from the store's files. @returns the IDs of the content that existed. */
export async function erase(
  { tenant: { layout }, reads, writes }: TenantTransaction,
  ids: readonly ContentId[],
): Promise<ContentId[]> {
  const ages = await reads.getMany(ids.map((id) => layout.age(...id)));
  // Delete the content even if the age index does not list it, so that it cannot outlive damage to that index.
  for (const id of ids) {
    writes.push({ key: layout.content(...id), value: undefined }, { key: layout.age(...id), value: undefined });
    writes.push({ key: layout.unpurged(...id), value: Buffer.of() });
  }
  return ids.filter((_, slot) => ages[slot]);
}

/**
 * Erases the content of some fields of a record, and adds a `content.redacted` event in the same commit.
 * @returns the fields that it erased, and the event. If all were erased already, there is no event.
 */
export async function redact(
  transaction: TenantTransaction,
  record: StoredRecord,
  fields: readonly string[],
  event: Omit<LogEvent, 'type'>,
): Promise<{ erased: string[]; event?: StoredRecord }> {
  const ids = fields.map((field) => contentIdOf(transaction.tenant, record, field));
  const present = await erase(transaction, ids);
  const erased = fields.filter((_, slot) => present.includes(ids[slot]!)).map(fieldName);
  if (erased.length === 0) return { erased };
  const details = { ...event.details, position: record.id.position, fields: erased };
  return { erased, event: await addEvent(transaction, { ...event, type: 'content.redacted', details }) };
}

/** The name of a field as the API and the events show it. */
export function fieldName(field: string): string {
  return field === NHE_CONTENT_FIELD ? 'content' : field;
}

/** Erases all of a tenant's content whose retention has run out. */
export async function eraseExpired(host: Host, tenant: Tenant): Promise<void> {
  for (const [field, cutoff] of expiryCutoffs(tenant, host.now()))
    while (await eraseExpiredBatch(host, tenant, field, cutoff));
}

/**
 * Erases one batch of a field's expired content, with one `content.expired` event.
 * @returns whether there may be more.
 */
async function eraseExpiredBatch(
  host: Host,
  { name, layout, vault }: Tenant,
  field: string,
  cutoff: number,
): Promise<boolean> {
  const blinded = vault.blind('field', field);
  const range = { gte: layout.age(blinded), lt: layout.age(blinded, cutoff + 1) };
  const expired = (await host.store.scan({ ...range, limit: EXPIRED_PER_EVENT })).map(({ key }) =>
    contentIdFromKey(key),
  );
  if (expired.length === 0) return false;

  return host.transact(name, { isInternal: true }, async (transaction) => {
    // The tenant may have lengthened the retention since the scan above.
    if ((expiryCutoffs(transaction.tenant, transaction.now).get(field) ?? -1) < cutoff) return false;
    const byChain = new Map<string, number[]>();
    for (const [, , { chainId, position }] of await erase(transaction, expired)) {
      const chain = (await findChain(transaction.tenant, transaction.reads, chainId))?.name ?? '';
      byChain.set(chain, [...(byChain.get(chain) ?? []), position]);
    }
    const records = Array.from(byChain, ([chain, positions]) => ({ chain, positions }));
    const details = { stored_up_to: new Date(cutoff).toISOString(), records };
    if (records.length > 0)
      await addEvent(transaction, { type: 'content.expired', actor: LOG_ACTOR, resource: fieldName(field), details });
    return expired.length === EXPIRED_PER_EVENT;
  });
}

/**
 * Removes erased content from the store's files, where a deleted value can stay on. Each erasure leaves a marker that
 * is deleted only after the purge, so a purge that a crash interrupts is done again.
 */
export async function purgeErased(store: Store, layout: TenantLayout): Promise<void> {
  for (;;) {
    const rows = await store.scan({ ...prefixRange(layout.unpurged()), limit: PURGE_BATCH_SIZE });
    if (rows.length === 0) return;
    const ids = rows.map(({ key }) => contentIdFromKey(key));
    // A purge rewrites everything between its first and last key. Purge each field separately, to keep that range
    // small.
    for (const field of new Set(ids.map(([blinded]) => toByteString(blinded)))) {
      await store.purge(ids.filter(([blinded]) => toByteString(blinded) === field).map((id) => layout.content(...id)));
    }
    await store.commit(rows.map(({ key }) => ({ key, value: undefined })));
  }
}
