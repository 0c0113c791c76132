import { EMPTY_ROSTER_DIGEST, nextRosterDigest } from '../../proofs/anchor/roster.js';
import { checkedValue, checkedWrite, getManyChecked } from '../store/checked.js';
import { fromByteString, pack, readNumber } from '../store/keys.js';
import type { Write } from '../store/store.js';
import { nextMonotonicSince, OrderedIndex, PAST_ANY_POSITION, type TimedRow } from './ordered-index.js';

/** A tenant's roster as it was after one of the tenant's anchors. */
export interface RosterRow extends TimedRow {
  /** The row's number among the tenant's rows, from 1 with no gaps. It equals `chains` until the clock steps back. */
  ordinal: number;
  chains: number;
  digest: Uint8Array;
  /** The tag of the anchor that added this row. */
  tag: Uint8Array;
}

/**
 * Returns the roster row that an anchor adds, if any. A chain's first anchor adds one. So does any anchor whose time is
 * before the latest row's, which happens when the clock steps back: a status as of that time names the anchor, so the
 * roster as of that time must include its chain.
 */
export function nextRosterRow(
  latest: RosterRow | undefined,
  { tag: text, index, time, isFirst }: { tag: string; index: number; time: number; isFirst: boolean },
): RosterRow | undefined {
  if (!isFirst && time >= (latest?.time ?? 0)) return undefined;
  const tag = fromByteString(text);
  const { chains = 0, digest = EMPTY_ROSTER_DIGEST } = latest ?? {};
  const roster = isFirst ? { chains: chains + 1, digest: nextRosterDigest(digest, tag) } : { chains, digest };
  const ordinal = (latest?.ordinal ?? 0) + 1;
  return { ordinal, tag, index, time, monotonicSince: nextMonotonicSince(latest, ordinal, time), ...roster };
}

export function rosterWrite(
  key: Buffer,
  { index, time, monotonicSince, ordinal, chains, digest, tag }: RosterRow,
): Write {
  return checkedWrite(key, pack(index, time, monotonicSince, ordinal, chains, digest, tag));
}

/** The index of each tenant's chains, in the order of their first anchors. */
export class RosterIndex extends OrderedIndex<Uint8Array, RosterRow> {
  /** Returns the tenant's last row among the first `size` leaves that was received at or before `asOf`. */
  async latest(tenant: Uint8Array, size: number, asOf = Infinity): Promise<RosterRow | undefined> {
    const [row] = await this.#getMany([this.layout.latestRoster(tenant)]);
    return this.lastRow(tenant, row, size, asOf);
  }

  /**
   * Returns each tenant's latest row in a tree of `size` leaves, for a batch to build on. It checks that no later row
   * exists, because building on an outdated row would overwrite the only evidence that the latest was lost.
   */
  async latestToExtend(tenants: readonly Uint8Array[], size: number): Promise<(RosterRow | undefined)[]> {
    if (tenants.length === 0) return [];
    const rows = await this.#getMany(tenants.map((tenant) => this.layout.latestRoster(tenant)));
    const next = await this.#getMany(
      tenants.map((tenant, slot) => this.layout.roster(tenant, (rows[slot]?.ordinal ?? 0) + 1)),
    );
    if (next.some((row) => row && row.index < size)) throw this.haltForMissingRow();
    return rows;
  }

  /**
   * Returns up to `limit` of the tenant's tags among the first `size` leaves, skipping the first `after` of them. The
   * result is empty only at the end of the roster.
   */
  async tags(tenant: Uint8Array, after: number, size: number, limit: number): Promise<Uint8Array[]> {
    const last = await this.latest(tenant, size);
    if (!last || last.chains <= after) return [];
    const start = (await this.lastBefore(tenant, last, 1, ({ chains }) => chains <= after))?.ordinal ?? 0;
    const count = Math.min(limit, last.ordinal - start);
    const rows = await this.rowsAfter(tenant, start, count);
    if (rows.at(count - 1)?.ordinal !== start + count) throw this.haltForMissingRow();
    return rows.filter(({ chains }, slot) => chains > (rows[slot - 1]?.chains ?? after)).map(({ tag }) => tag);
  }

  protected async readAfter(tenant: Uint8Array, ordinal: number, limit: number): Promise<RosterRow[]> {
    const range = { gte: this.layout.roster(tenant, ordinal + 1), lt: this.layout.roster(tenant, PAST_ANY_POSITION) };
    const entries = await this.store.scan({ ...range, limit });
    return entries.map(({ key, value }) => decodeRow(checkedValue(this.store, key, value)));
  }

  protected positionOf({ ordinal }: RosterRow): number {
    return ordinal;
  }

  protected positionBefore({ ordinal }: RosterRow): number {
    return ordinal - 1;
  }

  async #getMany(keys: Buffer[]): Promise<(RosterRow | undefined)[]> {
    return (await getManyChecked(this.store, keys)).map((value) => value && decodeRow(value));
  }
}

function decodeRow(value: Buffer): RosterRow {
  return {
    index: readNumber(value, 0),
    time: readNumber(value, 8),
    monotonicSince: readNumber(value, 16),
    ordinal: readNumber(value, 24),
    chains: readNumber(value, 32),
    digest: value.subarray(40, 72),
    tag: value.subarray(72),
  };
}
