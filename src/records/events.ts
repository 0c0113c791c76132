import type { JsonObject } from '../../proofs/json/strict.js';
import type { Caller } from '../log/auth/grant.js';
import type { Ledger, OpenChain } from './ledger.js';
import { hostedAat } from './link/aat.js';
import { DEFAULT_SETTINGS, type LOG_EVENT_TYPES } from './settings.js';
import type { StoredRecord } from './storage/rows.js';

/** Something that was done to a tenant's records, tokens or settings. It never holds a record's data. */
export interface LogEvent {
  type: (typeof LOG_EVENT_TYPES)[number];
  actor: { type: 'token' | 'operator' | 'log'; id: string };
  /** A chain's name, a token's ID, or what else it was done to. */
  resource: string;
  details?: JsonObject;
  /** The one that the caller stated. */
  purpose?: string;
  /** In Unix milliseconds, if it happened before it is written. */
  at?: number;
}

export const THE_LOG: LogEvent['actor'] = { type: 'log', id: 'log' };

export function actorOf(caller: Caller): LogEvent['actor'] {
  return caller === 'operator' ? { type: 'operator', id: 'operator' } : { type: 'token', id: caller.id };
}

export function eventsChainName(number: number): string {
  return number <= 1 ? '_events' : `_events.${number}`;
}

/** Adds to the tenant's chain of events, in the same commit as whatever else the ledger holds. */
export async function addEvent(ledger: Ledger, event: LogEvent): Promise<StoredRecord> {
  let number = Math.max(1, ledger.tenant.state.eventsChain);
  let chain = await ledger.open(eventsChainName(number));
  // A chain whose last records were lost can be linked to by nobody. It stays as it is, and fails an audit as it should.
  const lost: JsonObject[] = [];
  while ((chain.row?.length ?? 0) < (chain.latest?.anchor.length ?? 0)) {
    lost.push({ chain: chain.name, stored: chain.row?.length ?? 0, anchored: chain.latest!.anchor.length });
    chain = await ledger.open(eventsChainName(++number));
  }
  if (number !== ledger.tenant.state.eventsChain) ledger.setState({ eventsChain: number });
  if (lost.length > 0)
    write(ledger, chain, { type: 'store.restored', actor: THE_LOG, resource: '_events', details: { lost } });
  return write(ledger, chain, event);
}

function write(
  ledger: Ledger,
  chain: OpenChain,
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
  // A tenant's protected fields must not be able to take the substance out of these.
  const linked = hostedAat.link(record, { ...ledger.end(chain), settings: DEFAULT_SETTINGS });
  return ledger.add(chain, hostedAat, linked, THE_LOG.id);
}
