import { viewAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { encodeAnchor } from '../../proofs/write/anchor.js';
import { fromByteString, toByteString } from '../store/keys.js';
import { NO_PREVIOUS_STRING, type AnchorPoint, type ChainTip } from './anchor-rows.js';
import type { AnchorRuns } from './anchor-runs.js';
import { toAnchor } from './leaf.js';
import type { TimedRow } from './ordered-index.js';

/** An anchor in the tree. Its position among its chain's rows is the chain length that it anchors. */
export interface AnchorRow extends HashedAnchor, TimedRow {
  leaf: Uint8Array;
  /** When this server received the chain's first anchor, in Unix seconds. */
  firstTime: number;
}

/** The tree's leaves, each checked against its root. */
interface CheckedLeaves {
  leaf(index: number): Promise<Uint8Array>;
  requireLeaf(index: number, hash: Uint8Array): Promise<void>;
}

/**
 * Answers questions about a chain's anchors among the first `size` leaves. A lost row would make a status false, so the
 * server halts if a chain's tip is not its last anchor, or if an anchor is missing where a search or a page needs it.
 */
export class AnchorIndex {
  readonly #runs: AnchorRuns;
  readonly #leaves: CheckedLeaves;

  constructor(runs: AnchorRuns, leaves: CheckedLeaves) {
    this.#runs = runs;
    this.#leaves = leaves;
  }

  /** Returns the chain's last anchor that was received at or before `asOf`. */
  async latest(tag: Uint8Array, size: number, asOf = Infinity): Promise<AnchorRow | undefined> {
    const [tip] = await this.#runs.tips([toByteString(tag)]);
    const point = await this.#runs.lastRow(toByteString(tag), tip, size, asOf);
    return point && (await this.#withLeaves(tip!, [point]))[0];
  }

  /**
   * Returns each chain's latest anchor. Every chain must have one. One read serves them all, except for chains that have
   * been anchored again since, which need a search.
   */
  async latestOfKnown(tags: readonly Uint8Array[], size: number): Promise<AnchorRow[]> {
    const rows: AnchorRow[] = [];
    for (const [slot, tip] of (await this.#runs.tips(tags.map(toByteString))).entries()) {
      const row =
        tip && tip.index < size ? (await this.#withLeaves(tip, [tip]))[0] : await this.latest(tags[slot]!, size);
      if (!row) throw this.#runs.haltForMissingRow();
      rows.push(row);
    }
    return rows;
  }

  /** Returns the place and the commitment of the chain's anchor of this length, which needs no leaf to be read. */
  at(tag: Uint8Array, length: number): Promise<AnchorPoint | undefined> {
    return this.#runs.at(toByteString(tag), length);
  }

  /**
   * Returns up to `limit` anchors of lengths above `after`, oldest first. A reader cannot tell that a signed page skips
   * an anchor, so a short page is checked to end at the chain's latest.
   */
  async history(tag: Uint8Array, after: number, size: number, limit: number): Promise<AnchorRow[]> {
    const key = toByteString(tag);
    const [earlier] = await this.#runs.tips([key]);
    // The page ends with the anchors in memory if there are any by now, even if the stored tip is later.
    const tip = this.#runs.unsweptTip(key) ?? earlier;
    const read = await this.#runs.rowsAfter(key, after, limit);
    const points = read.filter(({ index }) => index < size);
    const [end, last] = [tip?.length ?? 0, read.at(-1)?.length ?? after];
    if ((read.length < limit && last < end) || (points.at(-1)?.length ?? 0) > end) throw this.#runs.haltForMissingRow();
    return points.length > 0 ? this.#withLeaves(tip!, points) : [];
  }

  /** Makes the leaves of adjacent anchors again. Each links to the one before, so the last one's hash checks them all. */
  async #withLeaves(tip: ChainTip, points: readonly AnchorPoint[]): Promise<AnchorRow[]> {
    const chain = toAnchor(tip);
    let previous = await this.#hashBefore(tip, points[0]!);
    const rows = points.map(({ length, commitment, index, time, monotonicSince }) => {
      const anchor = { ...chain, length, commitment: fromByteString(commitment), previous };
      const leaf = encodeAnchor(anchor, Buffer.allocUnsafe);
      previous = leafHash(leaf);
      return { anchor, leaf, hash: previous, index, time, monotonicSince, firstTime: tip.firstTime };
    });
    const { index, hash } = rows.at(-1)!;
    if (index !== tip.index || toByteString(hash) !== tip.hash) await this.#leaves.requireLeaf(index, hash);
    return rows;
  }

  async #hashBefore(tip: ChainTip, point: AnchorPoint): Promise<Uint8Array> {
    if (point.previousLength === 0) return fromByteString(NO_PREVIOUS_STRING);
    if (point.index === tip.index) return fromByteString(tip.previous);
    const anchor = viewAnchor(await this.#leaves.leaf(point.index));
    if (!anchor) throw this.#runs.haltForMissingRow();
    return anchor.previous;
  }
}
