import { randomBytes } from 'node:crypto';
import { jsonWrite, unsealed } from '../store/checked.js';
import { pack } from '../store/keys.js';
import type { Write } from '../store/store.js';
import { addEvent, type LogEvent } from './events.js';
import type { Host } from './host.js';
import { TenantLayout, within } from './storage/layout.js';

// A token must be revocable while the log takes no writes, and may be made before its tenant has a chain of events.
// So such an event is committed with its cause as a row here, and joins the chain as soon as it can.

const EVENTS_PER_TURN = 500;

let written = 0;

export function outboxWrite(tenant: string, event: LogEvent, now: number): Write {
  return jsonWrite(new TenantLayout(tenant).outbox(pack(now, written++, randomBytes(4))), { ...event, at: now });
}

/** @returns the index of the last anchor that it added, or 0. */
export async function drainOutbox(host: Host, name: string): Promise<number> {
  const tenant = await host.tenant(name);
  let last = 0;
  while (tenant?.isHosting) {
    const rows = await host.store.scan({ ...within(tenant.layout.outbox()), limit: EVENTS_PER_TURN });
    if (rows.length === 0) break;
    await host.transact(name, { items: rows.length, isOwn: true }, async (ledger) => {
      // Another call may have taken some since they were listed.
      const values = await ledger.reads.getMany(rows.map(({ key }) => key));
      for (const [slot, { key }] of rows.entries()) {
        const event = values[slot] && unsealed(key, values[slot]);
        if (event) last = (await addEvent(ledger, JSON.parse(event.toString()) as LogEvent)).index;
        ledger.writes.push({ key, value: undefined });
      }
    });
  }
  return last;
}
