import { LOG_LAYOUT } from '../log/log.js';
import { pack, readNumber, toByteString } from '../store/keys.js';
import type { Entry, Store } from '../store/store.js';
import { storedHead } from '../tree/tree.js';
import { addEvent, LOG_ACTOR, type LogEvent } from './events.js';
import type { Host } from './host.js';
import { NHE_CONTENT_FIELD, retentionByField } from './settings.js';
import { contentIdFromKey, prefixRange, TenantLayout, type ContentId } from './storage/layout.js';
import { contentIdOf, findChain, type StoredRecord } from './storage/rows.js';
import type { Tenant } from './tenant.js';
import type { TenantTransaction } from './transaction.js';

const EXPIRED_PER_EVENT = 500;
const PURGE_BATCH_SIZE = 2000;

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

/**
 * Deletes content, and marks it to be purged from the store's files.
 * @param sizeAfter a size that the tree has once this is committed. By default the caller must add an event.
 * @returns the IDs of the content that existed.
 */
export async function erase(
  { tenant: { layout }, tree, reads, writes }: TenantTransaction,
  ids: readonly ContentId[],
  sizeAfter = tree.size + 1,
): Promise<ContentId[]> {
  const ages = await reads.getMany(ids.map((id) => layout.age(...id)));
  const present: ContentId[] = [];
  for (const [slot, id] of ids.entries()) {
    // Look for the content even if the age index does not list it, so that it cannot outlive damage to that index.
    if (!ages[slot] && !(await reads.get(layout.content(...id)))) continue;
    present.push(id);
    writes.push({ key: layout.content(...id), value: undefined }, { key: layout.age(...id), value: undefined });
    writes.push({ key: layout.unpurged(...id), value: pack(sizeAfter) });
  }
  return present;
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

/** Whether erased content of these fields has left the store's files. */
export async function isPurged(
  store: Store,
  tenant: Tenant,
  record: StoredRecord,
  fields: readonly string[],
): Promise<boolean> {
  const markers = await store.getMany(
    fields.map((field) => tenant.layout.unpurged(...contentIdOf(tenant, record, field))),
  );
  return !markers.some(Boolean) && !(await store.owesPurge?.());
}

/**
 * Removes the content that these tenants have erased so far from the store's files, where a deleted value can stay on.
 * Each erasure leaves a marker that is deleted only after the purge, so a purge that a crash interrupts is done again.
 */
export async function purgeErased(
  store: Store,
  tenants: Iterable<string> | AsyncIterable<string>,
  signal?: AbortSignal,
): Promise<void> {
  // A purge may miss what is erased after it starts, so the markers of later erasures stay.
  const { size } = await storedHead(store, LOG_LAYOUT);
  const isDue = ({ value }: Entry): boolean => value.length !== 8 || readNumber(value, 0) <= size;
  let isAllPurged = false;
  const purge = async (keys: readonly Buffer[]): Promise<void> => {
    if (!isAllPurged) await store.purge(keys, signal);
    isAllPurged = store.purgesAllKeys ?? false;
  };

  if (await store.owesPurge?.()) await purge([]);
  for await (const name of tenants) {
    const layout = new TenantLayout(name);
    const range = prefixRange(layout.unpurged());
    for (let page; (page = await store.scan({ ...range, limit: PURGE_BATCH_SIZE })).length > 0;) {
      range.gte = pack(page.at(-1)!.key, '\0');
      const markers = page.filter(isDue);
      const ids = markers.map(({ key }) => contentIdFromKey(key));
      // A purge rewrites everything between its first and last key. Purge each field separately, to keep that range
      // small.
      for (const field of new Set(ids.map(([blinded]) => toByteString(blinded)))) {
        await purge(ids.filter(([blinded]) => toByteString(blinded) === field).map((id) => layout.content(...id)));
      }
      if (markers.length > 0) await store.commit(markers.map(({ key }) => ({ key, value: undefined })));
    }
  }
}
