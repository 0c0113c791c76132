// This folder removes whole records once their retention has run out, in three steps. This file decides which have
// expired, and says so in the chain's row and in an event; from that commit on, nobody can read them. `removal.ts`
// deletes their rows, and `purge.ts` clears the store's files. Each step leaves a row for the next in its own commit,
// so a crash loses no work. Anchors stay, and so do the tenant's events, from which a restore repeats erasures.

import { chainTag } from '../../../proofs/anchor/names.js';
import { formatTime } from '../../../proofs/time.js';
import { parseCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import { meetsQuorum } from '../../../proofs/tlog/policy.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import type { Log } from '../../log/log.js';
import { hexOf, pack } from '../../store/keys.js';
import { addEvent, LOG_ACTOR } from '../events.js';
import type { Host } from '../host.js';
import { hostedProfile } from '../link/profiles.js';
import { findLostEvents } from '../lost-events.js';
import { prefixRange } from '../storage/layout.js';
import { expiredCount, headOf, openRecord, parseRecord, type ChainRow } from '../storage/rows.js';
import type { Tenant } from '../tenant.js';
import type { TenantTransaction } from '../transaction.js';
import { markBefore, markWrite, type PublicationMark } from './publication-marks.js';
import { removalWrite } from './removal.js';

const CHAINS_PER_EVENT = 100;
const MAX_STEP_MS = 3_600_000;
const STEPS_PER_RETENTION = 24;

/** What a `records.expired` event says of one chain. It is enough to do the same again after a restore. */
export interface ExpiredPrefix {
  chain: string;
  profile: string;
  /** The position of the last record that expired. */
  through: number;
  /** That record's hash, in hex, so that a chain can go on if a backup lacks it. Absent if the record was damaged. */
  head?: string;
}

/**
 * The published tree's size, with its cosigners' times in Unix milliseconds. Those are absent if the quorum is none.
 */
interface Published {
  size: number;
  /** When it had a quorum. */
  quorumAt?: number;
  lastCosignedAt?: number;
}

/** Returns undefined if the log has published nothing that meets the quorum of its present policy. */
function readPublished({ publication: { current }, options: { policy } }: Log): Published | undefined {
  if (!current || policy.quorum === 'none') return current && { size: current.size };
  const { cosigners } = checkLogSignature(parseCheckpoint(current.note), policy, checkWithNode);
  const inOrder = cosigners.toSorted((a, b) => a.time - b.time);
  const witnesses = inOrder.map(({ witness }) => witness);
  const deciding = inOrder.find((_, slot) => meetsQuorum(policy, witnesses.slice(0, slot + 1)));
  return (
    deciding && { size: current.size, quorumAt: deciding.time * 1000, lastCosignedAt: inOrder.at(-1)!.time * 1000 }
  );
}

/**
 * Makes a chain's first records unreadable, and queues their rows for removal.
 * @param before they were all published before this time, in Unix seconds.
 * @returns whether any had not expired already.
 */
export async function expirePrefix(
  transaction: TenantTransaction,
  { chain: name, profile, through, head }: ExpiredPrefix,
  before: number,
): Promise<boolean> {
  const chain = await transaction.openChain(name);
  // Only an event that is repeated after a restore can reach past the records that the store has.
  const isPastEnd = through > (chain.row?.length ?? 0);
  const row = isPastEnd && head !== undefined ? { ...chain.row, name, profile, length: through, head } : chain.row;
  if (!row) return false;
  const [from, records] = [expiredCount(row) + 1, Math.min(through, row.length)];
  if (records < from) return false;
  transaction.setChainRow(chain, { ...row, expired: { records, before: Math.max(before, row.expired?.before ?? 0) } });
  transaction.writes.push(removalWrite(transaction.tenant, { chainId: chain.chainId, position: records }, from));
  return true;
}

/** Notes what is published, and expires the records that were published longer ago than their tenant's retention. */
export class RecordExpiry {
  readonly #host: Host;
  readonly #stop: AbortSignal;
  #lastMark: PublicationMark | undefined;
  #published: { note: string | undefined; value: Published | undefined } | undefined;
  /** The mark up to which each tenant's chains were last expired, so that they are read only once for each mark. */
  readonly #doneUpTo = new Map<string, number>();

  constructor(host: Host, stop: AbortSignal) {
    this.#host = host;
    this.#stop = stop;
  }

  async run(tenant: Tenant): Promise<void> {
    const published = this.#readPublished();
    if (!published) return;
    const [now, retention] = [this.#host.now(), tenant.state.settings.record_retention_seconds];
    // Marks are made even without a retention, so that one that is set later applies to old records at once.
    const stepMs = Math.min(MAX_STEP_MS, ((retention ?? Infinity) * 1000) / STEPS_PER_RETENTION);
    await this.#note({ time: Math.max(now, published.quorumAt ?? 0), size: published.size }, stepMs);
    if (retention === null) return;

    // Nothing brings a record back, so a witness's clock must agree with the log's that its time is up. Witnesses date
    // to the second.
    const seconds = Math.floor(Math.min(now, published.lastCosignedAt ?? now) / 1000);
    const mark = await markBefore(this.#host.store, (seconds - retention) * 1000);
    if (!mark || this.#doneUpTo.get(tenant.name) === mark.time) return;
    if (await this.#expireChains(tenant, retention, mark)) this.#doneUpTo.set(tenant.name, mark.time);
  }

  #readPublished(): Published | undefined {
    const note = this.#host.log.publication.current?.note;
    if (!this.#published || this.#published.note !== note)
      this.#published = { note, value: readPublished(this.#host.log) };
    return this.#published.value;
  }

  async #note(mark: PublicationMark, stepMs: number): Promise<void> {
    const { store } = this.#host;
    if (!this.#lastMark || this.#lastMark.time > mark.time) this.#lastMark = await markBefore(store, mark.time + 1);
    const last = this.#lastMark;
    if (last && (last.size >= mark.size || mark.time - last.time < stepMs)) return;
    await store.commit([markWrite(mark)]);
    this.#lastMark = mark;
  }

  /** @returns whether it got through all of the tenant's chains. */
  async #expireChains(tenant: Tenant, retention: number, mark: PublicationMark): Promise<boolean> {
    const range = prefixRange(tenant.layout.chain());
    for (let page; (page = await this.#host.store.scan({ ...range, limit: CHAINS_PER_EVENT })).length > 0;) {
      if (this.#stop.aborted) return false;
      range.gte = pack(page.at(-1)!.key, '\0');
      const due: ExpiredPrefix[] = [];
      for (const { key, value } of page) {
        // The background check reports a damaged row, which must not keep other chains past their retention.
        const plain = tenant.vault.open(value, key);
        const prefix = plain && (await this.#duePrefix(tenant, JSON.parse(plain.toString()) as ChainRow, mark));
        if (prefix) due.push(prefix);
      }
      if (due.length > 0 && !(await this.#expire(tenant.name, due, retention, mark))) return false;
    }
    return true;
  }

  async #duePrefix(tenant: Tenant, row: ChainRow, { size }: PublicationMark): Promise<ExpiredPrefix | undefined> {
    const { name: chain, profile, length } = row;
    if (chain.startsWith('_') || expiredCount(row) === length) return undefined;
    const { log, store } = this.#host;
    const published = (await log.tree.anchors.latest(chainTag(tenant.name, chain), size))?.anchor.length ?? 0;
    // Records that were lost in a restore lie beyond `length`, and stay lost.
    const through = Math.min(published, length);
    if (through <= expiredCount(row)) return undefined;
    const id = { chainId: tenant.layout.chainId(chain), position: through };
    const last = openRecord(tenant, id, await store.get(tenant.layout.record(id)));
    return {
      chain,
      profile,
      through,
      ...(last && { head: hexOf(headOf(hostedProfile(profile).rules, parseRecord(last))) }),
    };
  }

  /** @returns false if the retention may no longer be the tenant's wish. */
  #expire(name: string, due: readonly ExpiredPrefix[], retention: number, mark: PublicationMark): Promise<boolean> {
    const before = Math.floor(mark.time / 1000) + 1;
    return this.#host.transact(name, { items: due.length, isInternal: true }, async (transaction) => {
      if (transaction.tenant.state.settings.record_retention_seconds !== retention) return false;
      // A lost event may have lengthened the retention.
      if ((await findLostEvents(transaction)).length > 0) return false;
      const chains: ExpiredPrefix[] = [];
      for (const prefix of due) if (await expirePrefix(transaction, prefix, before)) chains.push(prefix);
      const details = { retention_seconds: retention, published_before: formatTime(before), chains };
      if (chains.length > 0)
        await addEvent(transaction, { type: 'records.expired', actor: LOG_ACTOR, resource: 'records', details });
      return true;
    });
  }
}
