import { LRUCache } from 'lru-cache';
import { brokenRule, decodeAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { mapKey, pack, readNumber } from '../store/keys.js';
import { Series, steadySince, type TimedRow } from './series.js';

/** As a size, since a cache with a `max` takes its memory at once, and a witness has many trees. */
const RECENT_CHAINS = 16_384;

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

export function encodeRow({ index, time, firstTime, steadySince, leaf }: AnchorRow): Buffer {
  return pack(index, time, firstTime, steadySince, leaf);
}

function decodeRow(value: Buffer): AnchorRow {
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

/** Each chain's anchors, by tag and length. */
export class AnchorIndex extends Series<AnchorRow> {
  /** By `mapKey` of the tag: the latest row of a chain that grew lately. As text it holds on to no pool of buffers. */
  readonly #recent = new LRUCache<string, string>({ maxSize: RECENT_CHAINS, sizeCalculation: () => 1 });

  /** The latest rows, for a draft. @param tags by their `mapKey`. */
  async latestToExtend(tags: ReadonlyMap<string, Uint8Array>): Promise<(AnchorRow | undefined)[]> {
    const unknown: Uint8Array[] = [];
    const rows = Array.from(tags, ([key, tag]) => {
      const recent = this.#recent.peek(key);
      return recent === undefined ? void unknown.push(tag) : decodeRow(Buffer.from(recent, 'latin1'));
    });
    const stored = (await this.latestOf(unknown)).values();
    return rows.map((row) => row ?? stored.next().value);
  }

  /** For when another process has added to the tree. */
  forget(): void {
    this.#recent.clear();
  }

  /** For a row that is committed. */
  remember(key: string, encoded: Buffer): void {
    this.#recent.set(key, mapKey(encoded));
  }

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
    return decodeRow(value);
  }
}
