// A mirror gives back the anchors of a tenant's events, but not the events. Any lost one may have been an erasure or
// have protected a field, so the tenant can read no content and add no new record until the operator puts the events back or accepts their loss.

import { RECOVERY_HISTORY_KEY } from '../log/admin/recovery-history.js';
import { Problem } from '../service/http/problem.js';
import { eventsChainName } from './events.js';
import type { TenantTransaction } from './transaction.js';

/** An events chain that has more events anchored than stored. */
export interface LostEvents {
  /** The chain's number, as `eventsChainName` takes it. */
  number: number;
  chain: string;
  stored: number;
  anchored: number;
}

/** Returns the losses that the operator has not accepted, oldest first. */
export async function findLostEvents(transaction: TenantTransaction): Promise<LostEvents[]> {
  const { eventsChain, firstLostChain } = transaction.tenant.state;
  const lost: LostEvents[] = [];
  // Look past the current chain too. The store may be from before an earlier recovery, which began a later one.
  for (let number = firstLostChain ?? Math.max(1, eventsChain); ; number++) {
    const { name, row, latest } = await transaction.openChain(eventsChainName(number));
    if (!latest && number >= eventsChain) return lost;
    const [stored, anchored] = [row?.length ?? 0, latest?.length ?? 0];
    if (stored < anchored) lost.push({ number, chain: name, stored, anchored });
  }
}

export function describeLostEvents(lost: readonly LostEvents[]): string {
  return lost.map(({ chain, stored, anchored }) => `events ${stored + 1} to ${anchored} of ${chain}`).join(' and ');
}

/** @throws a 409 problem. */
export async function requireContentUnlocked(transaction: TenantTransaction): Promise<void> {
  // Only a recovery leaves anchors without their events. Every append comes here, so the others are spared the reads.
  if (!(await transaction.reads.get(RECOVERY_HISTORY_KEY))) return;
  const lost = await findLostEvents(transaction);
  if (lost.length === 0) return;
  const cause = `the log has lost ${describeLostEvents(lost)}, which may have erased or protected content`;
  const advice = 'its operator must run "anchorlog restore-events" or "anchorlog unlock-content"';
  throw new Problem(409, 'content-locked', `${cause}: ${advice}`);
}
