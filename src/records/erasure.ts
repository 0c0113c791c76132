import { asText } from '../store/keys.js';
import type { Store } from '../store/store.js';
import { addEvent, THE_LOG, type LogEvent } from './events.js';
import type { Host } from './host.js';
import type { Ledger } from './ledger.js';
import { CONTENT, retentions } from './settings.js';
import { contentIdIn, within, type ContentId, type TenantLayout } from './storage/layout.js';
import { contentIdOf, findChain, type StoredRecord } from './storage/rows.js';
import type { Tenant } from './tenant.js';

const EXPIRED_PER_EVENT = 500;
const PURGED_AT_ONCE = 10_000;

/** For each field that has one, the time of storing up to which its content has expired. */
export function cutoffs({ state }: Tenant, now: number): Map<string, number> {
  const byField = new Map(state.expired);
  for (const [field, seconds] of retentions(state.settings)) {
    byField.set(field, Math.max(byField.get(field) ?? 0, now - seconds * 1000));
  }
  return byField;
}

/** Content that is past its retention counts as erased from that moment, whenever the sweep comes. */
export function hasExpired(tenant: Tenant, { storedAt }: StoredRecord, field: string, now: number): boolean {
  return storedAt <= (cutoffs(tenant, now).get(field) ?? -1);
}

/** @returns those of them that were there. */
async function erase({ tenant: { layout }, reads, writes }: Ledger, ids: readonly ContentId[]): Promise<ContentId[]> {
  const ages = await reads.getMany(ids.map((id) => layout.age(...id)));
  // The content goes whatever the list of ages says: it must not outlive a damaged row there.
  for (const id of ids) {
    writes.push({ key: layout.content(...id), value: undefined }, { key: layout.age(...id), value: undefined });
    writes.push({ key: layout.unpurged(...id), value: Buffer.of() });
  }
  return ids.filter((_, slot) => ages[slot]);
}

/** @returns the fields that it erased, and the event that says so; none if they were gone already. */
export async function redact(
  ledger: Ledger,
  record: StoredRecord,
  fields: readonly string[],
  event: Omit<LogEvent, 'type'>,
): Promise<{ erased: string[]; event?: StoredRecord }> {
  const ids = fields.map((field) => contentIdOf(ledger.tenant, record, field));
  const present = await erase(ledger, ids);
  const erased = fields.filter((_, slot) => present.includes(ids[slot]!)).map(fieldName);
  if (erased.length === 0) return { erased };
  const details = { ...event.details, position: record.id.position, fields: erased };
  return { erased, event: await addEvent(ledger, { ...event, type: 'content.redacted', details }) };
}

export function fieldName(field: string): string {
  return field === CONTENT ? 'content' : field;
}

export async function eraseExpired(host: Host, tenant: Tenant): Promise<void> {
  for (const [field, cutoff] of cutoffs(tenant, host.now()))
    while (await eraseSomeExpired(host, tenant, field, cutoff));
}

async function eraseSomeExpired(
  host: Host,
  { name, layout, vault }: Tenant,
  field: string,
  cutoff: number,
): Promise<boolean> {
  const blinded = vault.blind('field', field);
  const range = { gte: layout.age(blinded), lt: layout.age(blinded, cutoff + 1) };
  const due = (await host.store.scan({ ...range, limit: EXPIRED_PER_EVENT })).map(({ key }) => contentIdIn(key));
  if (due.length === 0) return false;

  return host.transact(name, { isOwn: true }, async (ledger) => {
    // The tenant may have lengthened the period since the list was made.
    if ((cutoffs(ledger.tenant, ledger.now).get(field) ?? -1) < cutoff) return false;
    const byChain = new Map<string, number[]>();
    for (const [, , { chainId, position }] of await erase(ledger, due)) {
      const chain = (await findChain(ledger.tenant, ledger.reads, chainId))?.name ?? '';
      byChain.set(chain, [...(byChain.get(chain) ?? []), position]);
    }
    const records = Array.from(byChain, ([chain, positions]) => ({ chain, positions }));
    const details = { stored_up_to: new Date(cutoff).toISOString(), records };
    if (records.length > 0)
      await addEvent(ledger, { type: 'content.expired', actor: THE_LOG, resource: fieldName(field), details });
    return due.length === EXPIRED_PER_EVENT;
  });
}

/** Takes what was erased out of the store's files. A row says that it is yet to be done, so a crash forgets nothing. */
export async function purgeErased(store: Store, layout: TenantLayout): Promise<void> {
  for (;;) {
    const rows = await store.scan({ ...within(layout.unpurged()), limit: PURGED_AT_ONCE });
    if (rows.length === 0) return;
    const ids = rows.map(({ key }) => contentIdIn(key));
    // All that lies between the keys of one purge is rewritten, so each field has its own.
    for (const field of new Set(ids.map(([blinded]) => asText(blinded)))) {
      await store.purge(ids.filter(([blinded]) => asText(blinded) === field).map((id) => layout.content(...id)));
    }
    await store.commit(rows.map(({ key }) => ({ key, value: undefined })));
  }
}
