import { messageOf } from '../../proofs/errors.js';
import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { getManyChecked } from '../store/checked.js';
import { toByteString } from '../store/keys.js';
import { haltAsDamaged, type StoreView } from '../store/store.js';
import { nextTip, partOfTag } from './anchor-rows.js';
import { ANCHOR, ARRIVAL_BYTES, arrivalKind, arrivalTime, REPEATED_ENTRY } from './arrivals.js';
import { partOfFingerprint } from './hash-index.js';
import { makeEntry } from './hash-page.js';
import type { HashTile } from './hash-tile.js';
import type { Indexes } from './indexes.js';
import { toLeaf, type AnchorFields } from './leaf.js';
import { fullBundles, PARTS, sweptSize, UnsweptChanges } from './sweep.js';

/** A stored tree, whose reads are checked against its root. */
interface CheckedTree {
  tile(level: number, index: number): Promise<HashTile>;
  bundle(index: number): Promise<readonly Uint8Array[]>;
}

/**
 * Reads what the indexes need in memory for a tree that is stored up to `size`: at a start, or after another process
 * has added leaves. It reads at most the last 257 bundles.
 * @returns a function that updates the indexes at once. Call it only if they have not changed meanwhile.
 * @throws `damaged`, as does that function.
 */
export async function replay(indexes: Indexes, tree: CheckedTree, view: StoreView, size: number): Promise<() => void> {
  const { layout, anchors, hashes, size: sizeInMemory } = indexes;
  if (sizeInMemory === 0 && !(await hashes.loadSalt(view)) && size > 0)
    throw haltAsDamaged(view, 'its salt is missing');
  const [tips, entries] = [new UnsweptChanges(anchors.unswept), new UnsweptChanges(hashes.unswept)];
  const bundles: number[] = [];
  for (
    let bundle = Math.max(fullBundles(sizeInMemory), fullBundles(size) - PARTS);
    bundle * TILE_WIDTH < size;
    bundle++
  ) {
    bundles.push(bundle);
    if (bundle < fullBundles(size)) for (const changes of [tips, entries]) changes.sweep(bundle % PARTS);
  }
  const allArrivals = await getManyChecked(
    view,
    bundles.map((bundle) => layout.arrivals(bundle)),
  );

  const unswept: { anchor: AnchorFields; hash: string; index: number; time: number }[] = [];
  for (const [at, bundle] of bundles.entries()) {
    const [first, arrivals] = [bundle * TILE_WIDTH, allArrivals[at]];
    const width = Math.min(TILE_WIDTH, size - first);
    if (arrivals?.length !== width * ARRIVAL_BYTES)
      throw haltAsDamaged(view, `the times of the leaves from ${first} are missing`);
    const tile = await tree.tile(0, bundle);
    // Entries can be large, so a bundle is read only for its anchors.
    let leaves: readonly Uint8Array[] | undefined;
    for (let slot = Math.max(0, sizeInMemory - first); slot < width; slot++) {
      const [index, kind, hash] = [first + slot, arrivalKind(arrivals, slot), toByteString(tile.node(0, slot))];
      const fingerprint = hashes.fingerprint(hash);
      const part = partOfFingerprint(fingerprint);
      if (kind !== REPEATED_ENTRY && index >= sweptSize(part, size)) entries.add(part, makeEntry(fingerprint, index));
      if (kind !== ANCHOR) continue;
      leaves ??= await tree.bundle(bundle);
      const anchor = toLeaf(leaves[slot]!, false, hash).anchor!;
      if (index >= sweptSize(partOfTag(anchor.tag), size))
        unswept.push({ anchor, hash, index, time: arrivalTime(arrivals, slot) });
    }
  }

  // A tip in memory is out of date if its part has been swept since.
  const tags = [...new Set(unswept.map(({ anchor }) => anchor.tag))];
  const latest = new Map(
    tags.map((tag) => [tag, sweptSize(partOfTag(tag), size) > sizeInMemory ? undefined : anchors.unsweptTip(tag)]),
  );
  const stored = tags.filter((tag) => !latest.get(tag));
  (await anchors.storedTips(stored, view)).forEach((tip, slot) => latest.set(stored[slot]!, tip));

  return () => {
    for (const { anchor, hash, index, time } of unswept) {
      try {
        latest.set(anchor.tag, nextTip(latest.get(anchor.tag), anchor, hash, index, time));
      } catch (error) {
        throw haltAsDamaged(view, `the index does not fit the anchor at leaf ${index}: ${messageOf(error)}`);
      }
      tips.add(partOfTag(anchor.tag), latest.get(anchor.tag)!);
    }
    anchors.apply(tips);
    entries.apply();
    indexes.size = size;
    indexes.arrivals = size % TILE_WIDTH > 0 ? allArrivals.at(-1)! : Buffer.of();
  };
}
