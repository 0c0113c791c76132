import { viewAnchor } from '../../proofs/anchor/leaf.js';
import { AnchorlogError } from '../../proofs/errors.js';
import type { TreeHead } from '../../proofs/merkle/check.js';
import type { TileSource } from '../../proofs/tlog/tile-reader.js';
import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { unsealed } from '../store/checked.js';
import { differences } from '../store/differences.js';
import { readNumber } from '../store/keys.js';
import type { Store, Write } from '../store/store.js';
import type { Layout } from './layout.js';
import { isFullStep, toLeaf, type Leaf } from './leaf.js';
import { SalvagedLeaves, unlessAway } from './salvage.js';
import { Tree } from './tree.js';

// Everything that a tree stores follows from its leaves and their times. So it is checked by building it again in a
// spare store and comparing the two, and mended, or cut back, by copying what differs.

const WRITES_PER_COMMIT = 10_000;

export interface RebuildPlan {
  store: Store;
  layout: Layout;
  /** Empty, and for this alone. */
  scratch: Store;
  /** How many leaves the store is laid out for. */
  storedSize: number;
  /** What the leaves must give. The largest is the size to build. */
  heads: readonly TreeHead[];
  opaque: boolean;
  now: number;
  spare?: TileSource;
  onProgress?: (leaves: number) => void;
}

export interface Rebuilt {
  tree: Tree;
  /** The first leaf that had to come from the spare copy. */
  replaced?: number;
  /** How many anchors had no readable time, and got a later one. */
  timesLost: number;
}

/** @returns the tree in the scratch store, or what is wrong with the leaves. */
export async function rebuildTree(plan: RebuildPlan): Promise<Rebuilt | { damage: string }> {
  const size = Math.max(0, ...plan.heads.map((head) => head.size));
  const source = new SalvagedLeaves(plan.store, plan.layout, plan.storedSize, plan.spare);
  const tree = await Tree.open(plan.scratch, plan.layout);
  const damage = (otherwise: string): { damage: string } => ({
    damage: source.suspect === undefined ? otherwise : `leaf ${source.suspect} does not match its stored hash`,
  });
  let timesLost = 0;

  while (tree.size < size) {
    const step: Uint8Array[] = [];
    for (let next = tree.size; next < size && !isFullStep(step); next = tree.size + step.length) {
      const width = Math.min(TILE_WIDTH, size - next);
      const leaves = await source.bundle(next / TILE_WIDTH, width);
      if (leaves.length < width) return damage(`the leaves from ${next} to ${next + width - 1} are missing or cut`);
      step.push(...leaves);
    }
    try {
      timesLost += await append(tree, step, plan);
    } catch (error) {
      if (!(error instanceof AnchorlogError)) throw error;
      return damage(`among the ${step.length} leaves from ${tree.size} is a bad anchor: ${error.message}`);
    }
    plan.onProgress?.(tree.size);
  }

  for (const head of plan.heads.toSorted((a, b) => a.size - b.size)) {
    if (await tree.extends(head)) continue;
    const newest =
      head.size === size && size % TILE_WIDTH > 0
        ? `; those from ${size - (size % TILE_WIDTH)} on have no other hash to match`
        : '';
    return damage(`the first ${head.size} leaves do not give their root${newest}`);
  }
  return { tree, replaced: source.replaced, timesLost };
}

/** @returns how many anchors had lost their time. */
async function append(
  tree: Tree,
  step: readonly Uint8Array[],
  { store, layout, opaque, now }: RebuildPlan,
): Promise<number> {
  const leaves = step.map((bytes) => toLeaf(bytes, opaque));
  const anchors = leaves.filter(({ tag }) => tag !== undefined);
  const keys = anchors.map(({ tag, bytes }) => layout.anchor(tag!, viewAnchor(bytes)!.length));
  const rows = (await store.getMany(keys).catch(unlessAway)) ?? [];

  // A lost time is taken from the next anchor, or is now: a server must never claim to have had an anchor sooner.
  const times = new Map<Leaf, number>();
  let [lost, time] = [0, now];
  for (let slot = anchors.length - 1; slot >= 0; slot--) {
    const row = rows[slot] && unsealed(keys[slot]!, rows[slot]!);
    if (row) time = readNumber(row, 8);
    else lost++;
    times.set(anchors[slot]!, time);
  }

  const draft = tree.draft(now);
  await draft.loadFor(leaves);
  for (const leaf of leaves) draft.append(leaf, times.get(leaf));
  await tree.commit(draft);
  return lost;
}

/** The writes that would make the store's tree equal to the rebuilt one, each with what it mends. */
export async function* mendingWrites(store: Store, rebuilt: Tree): AsyncGenerator<Write & { what: string }> {
  for (const { what, ...range } of rebuilt.layout.derivedRanges()) {
    for await (const { key, actual, expected } of differences(store.entries(range), rebuilt.store.entries(range))) {
      const fault = !actual ? 'is missing' : !expected ? 'should not be there' : 'is wrong';
      yield { key, value: expected, what: `${what(key)} ${fault}` };
    }
  }
}

/**
 * Makes the store's tree the rebuilt one. It takes many commits, so `first` must bar the store from being served, and
 * `last` must lift that.
 */
export async function replaceTree(
  store: Store,
  rebuilt: Tree,
  first: readonly Write[],
  last: readonly Write[],
): Promise<void> {
  // With the size and the newest leaves in place, an interrupted run can be repeated.
  await store.commit([...first, ...rebuilt.edgeWrites()]);
  const writes: Write[] = [];
  for await (const write of mendingWrites(store, rebuilt)) {
    if (writes.push(write) === WRITES_PER_COMMIT) await store.commit(writes.splice(0));
  }
  await store.commit([...writes, ...last]);
}
