import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { checkedValue, checkedWrite, getManyChecked } from '../store/checked.js';
import { sortRoughlyByKey } from '../store/keys.js';
import type { Write } from '../store/store.js';
import { decodeRun, decodeTip, encodeRun, encodeTip, type AnchorPoint, type ChainTip } from './anchor-rows.js';
import { OrderedIndex, PAST_ANY_POSITION } from './ordered-index.js';
import type { Unswept, UnsweptChanges } from './sweep.js';

const POINTS_PER_RUN = 64;

function groupByTag(tips: readonly ChainTip[]): Map<string, ChainTip[]> {
  const chains = new Map<string, ChainTip[]>();
  for (const tip of tips) addToChain(chains, tip);
  return chains;
}

function addToChain(chains: Map<string, ChainTip[]>, tip: ChainTip): void {
  if (!chains.get(tip.tag)?.push(tip)) chains.set(tip.tag, [tip]);
}

/**
 * Each chain's anchors, by tag and length. The newest are in memory. The sweep writes those of a chain as runs, with the
 * last of them as its tip, so a busy chain costs a few writes in 65,536 leaves.
 */
export class AnchorRuns extends OrderedIndex<string, AnchorPoint> {
  readonly unswept: Unswept<ChainTip> = new Map();
  /** The same anchors by tag. A list is only added to or dropped, so a reader may keep one while it waits. */
  readonly #unsweptByTag = new Map<string, ChainTip[]>();

  unsweptTip(tag: string): ChainTip | undefined {
    return this.#unsweptByTag.get(tag)?.at(-1);
  }

  /** Returns each chain's latest anchor. It may be a later one than the tree in memory has. */
  async tips(tags: readonly string[]): Promise<(ChainTip | undefined)[]> {
    const tips = tags.map((tag) => this.unsweptTip(tag));
    const missing = [...tags.keys()].filter((slot) => !tips[slot]);
    const slots = sortRoughlyByKey(missing, (slot) => tags[slot]!, TENANT_TAG_BYTES);
    const stored = await this.storedTips(slots.map((slot) => tags[slot]!));
    slots.forEach((slot, at) => (tips[slot] = stored[at]));
    return tips;
  }

  async storedTips(tags: readonly string[], view = this.store): Promise<(ChainTip | undefined)[]> {
    const values = await getManyChecked(
      view,
      tags.map((tag) => this.layout.tip(tag)),
    );
    return values.map((value, slot) => value && decodeTip(tags[slot]!, value));
  }

  async at(tag: string, length: number): Promise<AnchorPoint | undefined> {
    const [point] = await this.rowsAfter(tag, length - 1, 1);
    return point?.length === length ? point : undefined;
  }

  /** Yields the writes for one part's anchors, in the order of their keys, in which a store takes them fastest. */
  *sweepWrites(swept: readonly ChainTip[]): Generator<Write> {
    const chains = groupByTag(swept);
    const tags = [...chains.keys()].sort();
    for (const tag of tags) {
      const points = chains.get(tag)!;
      for (let first = 0; first < points.length; first += POINTS_PER_RUN) {
        const run = points.slice(first, first + POINTS_PER_RUN);
        yield checkedWrite(this.layout.run(tag, run.at(-1)!.length), encodeRun(run));
      }
    }
    for (const tag of tags) yield checkedWrite(this.layout.tip(tag), encodeTip(chains.get(tag)!.at(-1)!));
  }

  apply(changes: UnsweptChanges<ChainTip>): void {
    changes.apply(
      ({ tag }) => this.#unsweptByTag.delete(tag),
      (tip) => addToChain(this.#unsweptByTag, tip),
    );
  }

  protected async readAfter(tag: string, position: number, limit: number): Promise<AnchorPoint[]> {
    // If memory has nothing past the position, only the store is read, where another process may have put more.
    const unswept = (this.unsweptTip(tag)?.length ?? 0) > position ? this.#unsweptByTag.get(tag)! : [];
    const lastStored = unswept[0]?.previousLength ?? PAST_ANY_POSITION - 1;
    const points: AnchorPoint[] = [];
    // A run holds 1 to 64 anchors. Each scan goes by the runs so far, so as to read neither too much nor too often.
    for (let from = position, runs = 0; points.length < limit && from < lastStored;) {
      const count = Math.ceil((limit - points.length) / (runs > 0 ? points.length / runs : POINTS_PER_RUN));
      const range = { gte: this.layout.run(tag, from + 1), lt: this.layout.run(tag, lastStored + 1), limit: count };
      const entries = await this.store.scan(range);
      for (const { key, value } of entries)
        points.push(...decodeRun(checkedValue(this.store, key, value)).filter(({ length }) => length > position));
      if (entries.length < count) break;
      [from, runs] = [points.at(-1)!.length, runs + count];
    }
    const start = countUpTo(unswept, position);
    return points.concat(unswept.slice(start, start + limit)).slice(0, limit);
  }

  protected positionOf({ length }: AnchorPoint): number {
    return length;
  }

  protected positionBefore({ previousLength }: AnchorPoint): number {
    return previousLength;
  }
}

/** How many of a chain's anchors have at most this length. */
function countUpTo(points: readonly AnchorPoint[], length: number): number {
  let [low, high] = [0, points.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (points[middle]!.length <= length) low = middle + 1;
    else high = middle;
  }
  return low;
}
