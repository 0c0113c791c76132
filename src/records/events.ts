import type { JsonObject } from '../../proofs/json/strict.js';
import type { Caller } from '../log/auth/grant.js';
import { hostedAat } from './link/aat.js';
import { DEFAULT_SETTINGS, type LOG_EVENT_TYPES } from './settings.js';
import type { StoredRecord } from './storage/rows.js';
import type { PendingChain, TenantTransaction } from './transaction.js';

/**
 * Something that was done to a tenant's records, tokens or settings. The log records these in the tenant's `_events`
 * chain. An event never holds a record's data.
 */
export interface LogEvent {
  type: (typeof LOG_EVENT_TYPES)[number];
  actor: { type: 'token' | 'operator' | 'log'; id: string };
  /** What it was done to, such as a chain's name or a token's ID. */
  resource: string;
  details?: JsonObject;
  /** The purpose that the caller stated. */
  purpose?: string;
  /** When it happened, in Unix milliseconds. Set for an event that waits in the outbox before it is appended. */
  at?: number;
}

export const LOG_ACTOR: LogEvent['actor'] = { type: 'log', id: 'log' };

export function actorOf(caller: Caller): LogEvent['actor'] {
  return caller === 'operator' ? { type: 'operator', id: 'operator' } : { type: 'token', id: caller.id };
}

/** A tenant starts with `_events`, and moves on to `_events.2`, `_events.3` and so on if events are lost. */
export function eventsChainName(number: number): string {
  return number <= 1 ? '_events' : `_events.${number}`;
}

/** The reverse of `eventsChainName`. Returns undefined for any other name. */
export function eventsChainNumber(name: string): number | undefined {
  const number = Number(name.split('.')[1] ?? 1);
  return Number.isSafeInteger(number) && eventsChainName(number) === name ? number : undefined;
}

/** Appends an event to the tenant's events chain, in the same commit as the rest of the transaction. */
export async function addEvent(transaction: TenantTransaction, event: LogEvent): Promise<StoredRecord> {
  let number = Math.max(1, transaction.tenant.state.eventsChain);
  let chain = await transaction.openChain(eventsChainName(number));
  // If a chain's last records were lost, its head is unknown and nothing can be linked to it, so move on to the next
  // chain. The old one stays as it is, and rightly fails an audit.
  const lost: JsonObject[] = [];
  while ((chain.row?.length ?? 0) < (chain.latest?.length ?? 0)) {
    lost.push({ chain: chain.name, stored: chain.row?.length ?? 0, anchored: chain.latest!.length });
    chain = await transaction.openChain(eventsChainName(++number));
  }
  const { eventsChain, firstLostChain = lost.length > 0 ? number - lost.length : undefined } = transaction.tenant.state;
  if (number !== eventsChain) transaction.setState({ eventsChain: number, firstLostChain });
  if (lost.length > 0)
    appendEventRecord(transaction, chain, {
      type: 'store.restored',
      actor: LOG_ACTOR,
      resource: '_events',
      details: { lost },
    });
  return appendEventRecord(transaction, chain, event);
}

function appendEventRecord(
  transaction: TenantTransaction,
  chain: PendingChain,
  { type, actor, resource, details, purpose, at }: LogEvent,
): StoredRecord {
  const isDenial = type === 'access.denied';
  const record = {
    event_type: type,
    actor,
    task_id: type.split('.')[0],
    action: { verb: type.split('.')[1], resource },
    authority: {
      policy_id: 'anchorlog',
      decision: isDenial ? 'deny' : 'allow',
      ...(purpose !== undefined && { purpose }),
    },
    outcome: { state: isDenial ? 'denied' : 'completed' },
    details: { ...details, ...(at !== undefined && { happened_at: new Date(at).toISOString() }) },
  };
  // Link with the default settings, so that a tenant cannot use protected fields to take the substance out of its
  // events.
  const linked = hostedAat.link(record, { ...transaction.nextLinkContext(chain), settings: DEFAULT_SETTINGS });
  return transaction.appendAndAnchor(chain, hostedAat, linked, LOG_ACTOR.id);
}
