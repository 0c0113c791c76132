import { randomBytes } from 'node:crypto';
import { jsonWrite, stripChecksum } from '../store/checked.js';
import { pack } from '../store/keys.js';
import type { Write } from '../store/store.js';
import { addEvent, type LogEvent } from './events.js';
import type { Host } from './host.js';
import { prefixRange, TenantLayout } from './storage/layout.js';

// Some events cannot be appended when they happen. A token must be revocable while the log takes no writes, and a token
// or a setting may be made before its tenant has an events chain. Such an event is committed together with its cause as
// a row in the outbox, and is moved to the events chain as soon as possible.

const EVENTS_PER_TRANSACTION = 500;

/** Keeps the events of one millisecond in order. */
let writeCount = 0;

export function outboxWrite(tenant: string, event: LogEvent, now: number): Write {
  return jsonWrite(new TenantLayout(tenant).outbox(pack(now, writeCount++, randomBytes(4))), { ...event, at: now });
}

/**
 * Moves a hosting tenant's waiting events to its events chain. Each row is deleted in the commit that appends its
 * event, so a crash can neither lose nor repeat one.
 * @returns the leaf index of the last event that it appended, or 0.
 */
export async function drainOutbox(host: Host, name: string): Promise<number> {
  const tenant = await host.tenant(name);
  let lastIndex = 0;
  while (tenant?.isHosting) {
    const rows = await host.store.scan({ ...prefixRange(tenant.layout.outbox()), limit: EVENTS_PER_TRANSACTION });
    if (rows.length === 0) break;
    await host.transact(name, { items: rows.length, isInternal: true }, async (transaction) => {
      // Read the rows again, because a concurrent call may have drained some since the scan.
      const values = await transaction.reads.getMany(rows.map(({ key }) => key));
      for (const [slot, { key }] of rows.entries()) {
        const event = values[slot] && stripChecksum(key, values[slot]);
        if (event) lastIndex = (await addEvent(transaction, JSON.parse(event.toString()) as LogEvent)).index;
        transaction.writes.push({ key, value: undefined });
      }
    });
  }
  return lastIndex;
}
