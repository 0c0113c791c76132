// What a recovery has cost the hosted records, and the operator's way of accepting that.

import { viewAnchor, type Anchor } from '../../../proofs/anchor/leaf.js';
import { chainTag, TENANT_TAG_BYTES, tenantTag } from '../../../proofs/anchor/names.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { JSON_RULES } from '../../../proofs/profiles/registry.js';
import { TILE_WIDTH } from '../../../proofs/tlog/tiles.js';
import { readRecoveryHistory } from '../../log/admin/recovery-history.js';
import { Tokens } from '../../log/auth/tokens.js';
import { hexOf } from '../../store/keys.js';
import { systemClock } from '../../time/clock.js';
import type { Tree } from '../../tree/tree.js';
import { actorOf, eventsChainName } from '../events.js';
import { findLostEvents, type LostEvents } from '../lost-events.js';
import { outboxWrite } from '../outbox.js';
import { TenantLayout, tenantNames } from '../storage/layout.js';
import type { StoppedHost } from './stopped-host.js';

/** Returns the tenants whose content is locked, each with its lost events. */
export async function findLockedTenants(host: StoppedHost): Promise<Map<string, LostEvents[]>> {
  const locked = new Map<string, LostEvents[]>();
  for await (const name of tenantNames(host.tree.store)) {
    if (!(await hasEverHosted(host, name))) continue;
    const lost = await host.transact(name, findLostEvents);
    if (lost.length > 0) locked.set(name, lost);
  }
  return locked;
}

async function hasEverHosted({ tree }: StoppedHost, tenant: string): Promise<boolean> {
  return (await tree.anchors.latest(chainTag(tenant, eventsChainName(1)), tree.size)) !== undefined;
}

/**
 * Accepts that a tenant's lost events are gone for good, which its next event will say. Returns those losses. One of
 * them may have lengthened the retention of records, so that is turned off until the tenant sets it again.
 */
export function unlockContent(host: StoppedHost, tenant: string): Promise<LostEvents[]> {
  return host.transact(tenant, async (transaction) => {
    const lost = await findLostEvents(transaction);
    if (lost.length === 0) return lost;
    const eventsChain = Math.max(transaction.tenant.state.eventsChain, lost.at(-1)!.number + 1);
    const { settings } = transaction.tenant.state;
    const change = settings.record_retention_seconds !== null && { record_retention_seconds: null };
    transaction.setState({ eventsChain, firstLostChain: undefined, settings: { ...settings, ...change } });
    const details = {
      lost: lost.map(({ chain, stored, anchored }) => ({ chain, stored, anchored })),
      unlocked: true,
      ...change,
    };
    const event = { type: 'store.restored', actor: actorOf('operator'), resource: '_events', details } as const;
    transaction.writes.push(outboxWrite(tenant, event, transaction.now));
    return lost;
  });
}

/** Yields the anchor of each leaf that was taken from a mirror, or undefined for any other kind of leaf. */
async function* recoveredAnchors(tree: Tree): AsyncGenerator<Anchor | undefined> {
  for (const { from, to } of await readRecoveryHistory(tree.store)) {
    for (let first = from - (from % TILE_WIDTH); first < Math.min(to, tree.size); first += TILE_WIDTH) {
      const leaves = await tree.bundle(first / TILE_WIDTH);
      yield* leaves.slice(Math.max(0, from - first), to - first).map((bytes) => viewAnchor(bytes));
    }
  }
}

/**
 * Counts the chains that began among recovered leaves and may have been hosted. Nothing but its anchors is left of such a
 * chain, and those look the same as when a writer anchors each record itself.
 */
export async function countChainsMaybeLost(host: StoppedHost): Promise<number> {
  const { tree, config } = host;
  const tokens = await Tokens.open(tree.store, config.operator_token_sha256, systemClock);
  const names = new Set(tokens.list(undefined).map(({ tenant }) => tenant));
  for await (const name of tenantNames(tree.store)) names.add(name);
  const nameOf = new Map(Array.from(names, (name) => [hexOf(tenantTag(name)), name]));

  const begun = new Map<string, number>();
  // A tenant that the store cannot name has hosted only if its `_events` began, in the leaf after its first records.
  const mayHaveEvents = new Set<string>();
  const hostable = new Set<string>();
  let previous = '';
  for await (const anchor of recoveredAnchors(tree)) {
    const tenant = anchor && hexOf(anchor.tag.subarray(0, TENANT_TAG_BYTES));
    if (tenant && anchor.length === 1 && JSON_RULES.some(({ name }) => name === anchor.profile)) {
      if (anchor.profile === AAT && previous.startsWith(tenant) && hostable.has(previous)) mayHaveEvents.add(tenant);
      hostable.add(hexOf(anchor.tag));
      const name = nameOf.get(tenant);
      const row = name && (await tree.store.get(new TenantLayout(name).chain(anchor.tag.subarray(TENANT_TAG_BYTES))));
      if (!row) begun.set(tenant, (begun.get(tenant) ?? 0) + 1);
    }
    previous = anchor ? hexOf(anchor.tag) : '';
  }

  let count = 0;
  for (const [tenant, chains] of begun) {
    const name = nameOf.get(tenant);
    if (name ? await hasEverHosted(host, name) : mayHaveEvents.has(tenant)) count += chains;
  }
  return count;
}
