import { AnchorlogError } from '../../proofs/errors.js';
import type { TreeHead } from '../../proofs/merkle/check.js';
import type { TileSource } from '../../proofs/tlog/tile-reader.js';
import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { stripChecksum } from '../store/checked.js';
import { differences } from '../store/differences.js';
import type { Store, Write } from '../store/store.js';
import type { Layout } from './layout.js';
import { fillsOneCommit, toLeaf } from './leaf.js';
import { rethrowIfUnavailable, SalvagedLeaves, salvagedTimes } from './salvage.js';
import { Tree } from './tree.js';

// Everything that a tree stores can be derived from its leaves and their times. So a tree is checked by rebuilding it
// in a scratch store and comparing the two. It is repaired, or truncated, by copying the differences back.

const WRITES_PER_COMMIT = 10_000;

export interface RebuildPlan {
  store: Store;
  layout: Layout;
  /** An empty store to build in, which nothing else uses. */
  scratch: Store;
  /** The size of the stored tree, which decides whether a leaf is in a full bundle or in the tail. */
  storedSize: number;
  /** The sizes and roots that the leaves must produce. The largest is the size to build. */
  heads: readonly TreeHead[];
  opaque: boolean;
  now: number;
  /** Another copy of the log, from which to take leaves that look damaged. */
  spare?: TileSource;
  onProgress?: (leaves: number) => void;
}

export interface Rebuilt {
  tree: Tree;
  /** The first leaf that had to come from the spare copy. */
  replaced?: number;
  /** How many anchors had no readable time, and were given a later one. */
  timesLost: number;
}

/** Rebuilds the tree in the scratch store. Returns it, or a description of what is wrong with the leaves. */
export async function rebuildTree(plan: RebuildPlan): Promise<Rebuilt | { damage: string }> {
  const size = Math.max(0, ...plan.heads.map((head) => head.size));
  const source = new SalvagedLeaves(plan.store, plan.layout, plan.storedSize, plan.spare);
  // With the same salt, the two trees have the same index by hash.
  const key = plan.layout.salt();
  const salt = await plan.store.get(key).catch(rethrowIfUnavailable);
  if (salt && stripChecksum(key, salt)) await plan.scratch.commit([{ key, value: salt }]);
  const tree = await Tree.open(plan.scratch, plan.layout);
  const damage = (otherwise: string): { damage: string } => ({
    damage: source.suspect === undefined ? otherwise : `leaf ${source.suspect} does not match its stored hash`,
  });
  let timesLost = 0;

  while (tree.size < size) {
    const chunk: Uint8Array[] = [];
    for (let next = tree.size; next < size && !fillsOneCommit(chunk); next = tree.size + chunk.length) {
      const width = Math.min(TILE_WIDTH, size - next);
      const leaves = await source.bundle(next / TILE_WIDTH, width);
      if (leaves.length < width) return damage(`the leaves from ${next} to ${next + width - 1} are missing or cut`);
      chunk.push(...leaves);
    }
    try {
      timesLost += await appendWithTimes(tree, chunk, plan);
    } catch (error) {
      if (!(error instanceof AnchorlogError)) throw error;
      return damage(`among the ${chunk.length} leaves from ${tree.size} is a bad anchor: ${error.message}`);
    }
    plan.onProgress?.(tree.size);
  }

  for (const head of plan.heads.toSorted((a, b) => a.size - b.size)) {
    if (await tree.extends(head)) continue;
    const hint =
      head.size === size && size % TILE_WIDTH > 0
        ? `; those from ${size - (size % TILE_WIDTH)} on have no other hash to match`
        : '';
    return damage(`the first ${head.size} leaves do not give their root${hint}`);
  }
  return { tree, replaced: source.replaced, timesLost };
}

/** Commits leaves to the rebuilt tree with their original times, and returns how many anchors had lost theirs. */
async function appendWithTimes(tree: Tree, chunk: readonly Uint8Array[], plan: RebuildPlan): Promise<number> {
  const leaves = chunk.map((bytes) => toLeaf(bytes, plan.opaque));
  const times = await salvagedTimes(plan.store, plan.layout, tree.size, leaves);

  // An anchor whose time is lost gets the next anchor's time, or the present time if there is none. The time must err
  // late, because a server must never claim to have had an anchor sooner than it did.
  let lost = 0;
  for (let [slot, next] = [leaves.length - 1, plan.now]; slot >= 0; slot--) {
    if (leaves[slot]!.anchor && times[slot] === undefined) lost++;
    next = times[slot] ??= next;
  }

  const batch = tree.beginBatch(plan.now);
  await batch.loadFor(leaves);
  leaves.forEach((leaf, slot) => batch.append(leaf, times[slot]));
  await tree.commit(batch);
  return lost;
}

/** Yields the writes that would make the stored tree equal to the rebuilt one, each with a description of the fault. */
export async function* repairWrites(store: Store, rebuilt: Tree): AsyncGenerator<Write & { what: string }> {
  for (const { what, ...range } of rebuilt.layout.derivedRanges()) {
    for await (const { key, actual, expected } of differences(store.entries(range), rebuilt.store.entries(range))) {
      const fault = !actual ? 'is missing' : !expected ? 'should not be there' : 'is wrong';
      yield { key, value: expected, what: `${what(key)} ${fault}` };
    }
  }
}

/**
 * Overwrites the stored tree with the rebuilt one. That takes many commits, and a crash can come between them. So
 * `firstWrites` must mark the store as not to be served, and `lastWrites` must remove the mark.
 */
export async function replaceTree(
  store: Store,
  rebuilt: Tree,
  firstWrites: readonly Write[],
  lastWrites: readonly Write[],
): Promise<void> {
  // The size and the newest leaves go first. Once they are in place, an interrupted run can be repeated.
  await store.commit([...firstWrites, ...rebuilt.edgeWrites()]);
  const writes: Write[] = [];
  for await (const write of repairWrites(store, rebuilt)) {
    if (writes.push(write) === WRITES_PER_COMMIT) await store.commit(writes.splice(0));
  }
  await store.commit([...writes, ...lastWrites]);
}
