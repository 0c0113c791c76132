// Clears the rows of removed records from the store's files. That rewrites a tenant's part of a Level store, and the
// whole of a PostgreSQL table, so removals are saved up for one purge.

import { randomBytes } from 'node:crypto';
import { jsonWrite, stripChecksum } from '../../store/checked.js';
import { fromByteString, pack, toByteString } from '../../store/keys.js';
import type { Store, Write } from '../../store/store.js';
import { TenantLayout } from '../storage/layout.js';
import type { Tenant } from '../tenant.js';

const PREFIX = 'removed/';
const MAX_DELAY_MS = 86_400_000;
const PURGES_PER_RETENTION = 24;
const NOTES_PER_PURGE = 20_000;

/** The note that one commit of a removal leaves. `keys` are the first and last deleted key of each kind. */
interface RemovalNote {
  tenant: string;
  keys: string[];
}

/**
 * The write that has deleted keys purged: at the next midnight UTC, or sooner under a retention of less than 24 days.
 */
export function purgeLaterWrite({ name, layout, state }: Tenant, deleted: readonly Buffer[], now: number): Write {
  const retentionMs = (state.settings.record_retention_seconds ?? Infinity) * 1000;
  const delayMs = Math.min(MAX_DELAY_MS, Math.ceil(retentionMs / PURGES_PER_RETENTION));
  const sorted = deleted.toSorted((a, b) => a.compare(b));
  const kindAt = (slot: number): number | undefined => sorted[slot]?.[layout.all().length];
  const ends = sorted.filter((_, slot) => kindAt(slot) !== kindAt(slot - 1) || kindAt(slot) !== kindAt(slot + 1));
  const note: RemovalNote = { tenant: name, keys: ends.map(toByteString) };
  return jsonWrite(pack(PREFIX, Math.ceil(now / delayMs) * delayMs, randomBytes(8)), note);
}

/** Purges the removals that are due by `now`. Their notes are deleted only afterwards, so a crash repeats the purge. */
export async function purgeRemoved(store: Store, now: number, signal?: AbortSignal): Promise<void> {
  const due = { gte: pack(PREFIX), lt: pack(PREFIX, now, Buffer.alloc(9, 0xff)), limit: NOTES_PER_PURGE };
  for (let rows; !signal?.aborted && (rows = await store.scan(due)).length > 0;) {
    const byTenant = new Map<string, Buffer[]>();
    for (const { key, value } of rows) {
      const json = stripChecksum(key, value);
      // A damaged note may have been any tenant's.
      const { tenant, keys }: RemovalNote = json
        ? (JSON.parse(json.toString()) as RemovalNote)
        : { tenant: '', keys: ['', '\x7f'].map((name) => toByteString(new TenantLayout(name).all())) };
      if (!byTenant.has(tenant)) byTenant.set(tenant, []);
      byTenant.get(tenant)!.push(...keys.map(fromByteString));
    }
    for (const keys of store.purgesAllKeys ? [[]] : byTenant.values()) {
      signal?.throwIfAborted();
      await store.purge(keys, signal);
    }
    await store.commit(rows.map(({ key }) => ({ key, value: undefined })));
  }
}
