import { EMPTY_ROSTER_DIGEST, nextRosterDigest } from '../../proofs/anchor/roster.js';
import { checkedWrite } from '../store/checked.js';
import { bytesOf, pack, readNumber } from '../store/keys.js';
import type { Write } from '../store/store.js';
import { Series, steadySince, type TimedRow } from './series.js';

/** A tenant's roster as it stood after one of its anchors. */
export interface RosterRow extends TimedRow {
  /** Counts the tenant's rows from 1, without a gap. It equals `chains` until the clock steps back. */
  ordinal: number;
  chains: number;
  digest: Uint8Array;
  /** That anchor's. */
  tag: Uint8Array;
}

/**
 * The row that an anchor adds, if any. A chain's first anchor adds one. So does any anchor that is dated before the
 * latest row: a status as of that date names it, so the roster as of that date must reach its chain.
 */
export function nextRosterRow(
  latest: RosterRow | undefined,
  { tag: text, index, time, isFirst }: { tag: string; index: number; time: number; isFirst: boolean },
): RosterRow | undefined {
  if (!isFirst && time >= (latest?.time ?? 0)) return undefined;
  const tag = bytesOf(text);
  const { chains = 0, digest = EMPTY_ROSTER_DIGEST } = latest ?? {};
  const roster = isFirst ? { chains: chains + 1, digest: nextRosterDigest(digest, tag) } : { chains, digest };
  const ordinal = (latest?.ordinal ?? 0) + 1;
  return { ordinal, tag, index, time, steadySince: steadySince(latest, ordinal, time), ...roster };
}

export function rosterWrite(key: Buffer, { index, time, steadySince, ordinal, chains, digest, tag }: RosterRow): Write {
  return checkedWrite(key, pack(index, time, steadySince, ordinal, chains, digest, tag));
}

/** Each tenant's chains, in the order of their first anchors. */
export class RosterIndex extends Series<RosterRow> {
  /** The latest rows of a tree of `size` leaves. Building on an old one would overwrite the only trace of its loss. */
  async latestToExtend(tenants: readonly Uint8Array[], size: number): Promise<(RosterRow | undefined)[]> {
    if (tenants.length === 0) return [];
    const rows = await this.latestOf(tenants);
    const next = await this.getMany(tenants.map((tenant, slot) => this.rowKey(tenant, (rows[slot]?.ordinal ?? 0) + 1)));
    if (next.some((row) => row && row.index < size)) throw this.lostRow();
    return rows;
  }

  /** Up to `limit` tags past the first `after`, among the first `size` leaves. None only at the end. */
  async tags(tenant: Uint8Array, after: number, size: number, limit: number): Promise<Uint8Array[]> {
    const last = await this.latest(tenant, size);
    if (!last || last.chains <= after) return [];
    const start = (await this.lastBefore(tenant, last, 1, ({ chains }) => chains <= after))?.ordinal ?? 0;
    const count = Math.min(limit, last.ordinal - start);
    const rows = await this.rowsAfter(tenant, start, count);
    if (rows.at(count - 1)?.ordinal !== start + count) throw this.lostRow();
    return rows.filter(({ chains }, slot) => chains > (rows[slot - 1]?.chains ?? after)).map(({ tag }) => tag);
  }

  protected rowKey(tenant: Uint8Array, ordinal: number): Buffer {
    return this.layout.roster(tenant, ordinal);
  }

  protected latestKey(tenant: Uint8Array): Buffer {
    return this.layout.latestRoster(tenant);
  }

  protected positionOf({ ordinal }: RosterRow): number {
    return ordinal;
  }

  protected follows(before: RosterRow | undefined, { ordinal }: RosterRow): boolean {
    return ordinal === (before?.ordinal ?? 0) + 1;
  }

  protected decode(value: Buffer): RosterRow {
    return {
      index: readNumber(value, 0),
      time: readNumber(value, 8),
      steadySince: readNumber(value, 16),
      ordinal: readNumber(value, 24),
      chains: readNumber(value, 32),
      digest: value.subarray(40, 72),
      tag: value.subarray(72),
    };
  }
}
