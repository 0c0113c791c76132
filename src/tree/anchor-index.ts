import { brokenRule, decodeAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { checkedWrite } from '../store/checked.js';
import { pack, readNumber } from '../store/keys.js';
import type { Write } from '../store/store.js';
import { Series, steadySince, type TimedRow } from './series.js';

/** An anchor in the tree. Its position is its length. */
export interface AnchorRow extends HashedAnchor, TimedRow {
  leaf: Uint8Array;
  /** When the chain's first anchor was taken. */
  firstTime: number;
}

export function nextRow(
  latest: AnchorRow | undefined,
  { anchor, hash, leaf }: HashedAnchor & { leaf: Uint8Array },
  index: number,
  time: number,
): AnchorRow {
  const firstTime = latest?.firstTime ?? time;
  return { anchor, hash, leaf, index, time, firstTime, steadySince: steadySince(latest, anchor.length, time) };
}

export function rowWrite(key: Buffer, { index, time, firstTime, steadySince, leaf }: AnchorRow): Write {
  return checkedWrite(key, pack(index, time, firstTime, steadySince, leaf));
}

/** Each chain's anchors, by tag and length. */
export class AnchorIndex extends Series<AnchorRow> {
  async at(tag: Uint8Array, length: number): Promise<AnchorRow | undefined> {
    return (await this.getMany([this.rowKey(tag, length)]))[0];
  }

  /** Up to `limit` anchors longer than `after` among the first `size` leaves, the oldest first. */
  async history(tag: Uint8Array, after: number, size: number, limit: number): Promise<AnchorRow[]> {
    return (await this.rowsAfter(tag, after, limit)).filter(({ index }) => index < size);
  }

  protected rowKey(tag: Uint8Array, length: number): Buffer {
    return this.layout.anchor(tag, length);
  }

  protected latestKey(tag: Uint8Array): Buffer {
    return this.layout.latestAnchor(tag);
  }

  protected positionOf({ anchor }: AnchorRow): number {
    return anchor.length;
  }

  protected follows(before: AnchorRow | undefined, { anchor }: AnchorRow): boolean {
    return brokenRule(before, anchor) === undefined;
  }

  protected decode(value: Buffer): AnchorRow {
    const leaf = value.subarray(32);
    return {
      anchor: decodeAnchor(leaf)!,
      hash: leafHash(leaf),
      leaf,
      index: readNumber(value, 0),
      time: readNumber(value, 8),
      firstTime: readNumber(value, 16),
      steadySince: readNumber(value, 24),
    };
  }
}
