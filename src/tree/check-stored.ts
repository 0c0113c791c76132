import { equalBytes, HASH_BYTES } from '../../proofs/encoding.js';
import { hashesAtLevel, TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { stripChecksum } from '../store/checked.js';
import { fromByteString } from '../store/keys.js';
import { decodeRun, decodeTip, partOfTag } from './anchor-rows.js';
import { ARRIVAL_BYTES } from './arrivals.js';
import { HashTile } from './hash-tile.js';
import { toLeaf } from './leaf.js';
import { storedLeaves } from './right-edge.js';
import { leafHashString } from './string-hash.js';
import { fullBundles, sweptSize } from './sweep.js';
import type { Tree } from './tree.js';

/** A small piece of a check, with descriptions of what it found. A walk can resume at `cursor`. */
export interface CheckStep {
  cursor: string;
  damage: string[];
}

/** Checks part of a store in small steps while it is written to. It holds no snapshot between steps. */
export type StoreWalk = (cursor: string | undefined) => AsyncIterable<CheckStep>;

/**
 * Checks a tree's bundles, tiles and the index rows of its leaves, one bundle at a step. It reads the store directly,
 * because the tree's own reads come from a cache, and halt the server at damage.
 * @param opaque whether the leaves are stored without being indexed as anchors.
 */
export function treeWalk(tree: Tree, opaque = false): StoreWalk {
  return async function* (cursor) {
    // A pass ends at the size that it began with, since a busy log grows faster than it is checked.
    const { size } = tree;
    for (let index = /^\d+$/.test(cursor ?? '') ? Number(cursor) : 0; index * TILE_WIDTH < size; index++) {
      const what = await findDamage(tree, index, opaque);
      yield { cursor: String(index + 1), damage: what ? [what] : [] };
    }
  };
}

async function findDamage(tree: Tree, index: number, opaque: boolean): Promise<string | undefined> {
  // The unfinished bundle is in memory, and its stored copy is checked at each start.
  if (index === hashesAtLevel(1, tree.size))
    return findIndexDamage(tree, index, [...(await tree.bundle(index))], opaque);

  // Each tile of a higher level is checked with the first bundle under it.
  for (let level = 0, at = index; Number.isInteger(at) && at < hashesAtLevel(level + 1, tree.size); level++) {
    const [tile, parent] = [
      await readTile(tree, level, at),
      await readTile(tree, level + 1, Math.floor(at / TILE_WIDTH)),
    ];
    if (!tile || !parent || !equalBytes(tile.root(), parent.node(0, at % TILE_WIDTH)))
      return `tile ${at} of level ${level} does not match the tile above it`;
    at /= TILE_WIDTH;
  }
  const leaves = storedLeaves(await tree.store.get(tree.layout.bundle(index)));
  const hashes = await tree.store.get(tree.layout.tile(0, index));
  if (!hashes?.equals(fromByteString(leaves.map(leafHashString).join(''))))
    return `the leaves from ${index * TILE_WIDTH} do not match their hashes`;
  return findIndexDamage(tree, index, leaves, opaque);
}

async function readTile(tree: Tree, level: number, index: number): Promise<HashTile | undefined> {
  if (index === hashesAtLevel(level + 1, tree.size)) return tree.tile(level, index);
  const hashes = await tree.store.get(tree.layout.tile(level, index));
  return hashes?.length === TILE_WIDTH * HASH_BYTES ? HashTile.from(hashes) : undefined;
}

/** Checks what a bundle has put into the indexes. Each run of anchors is checked with the bundle that has its last. */
async function findIndexDamage(
  { store, layout, indexes, size }: Tree,
  bundle: number,
  leaves: readonly Uint8Array[],
  opaque: boolean,
): Promise<string | undefined> {
  const first = bundle * TILE_WIDTH;
  /** A missing row is undefined, and a damaged one null. */
  const read = async (keys: Buffer[]): Promise<(Buffer | null | undefined)[]> =>
    (await store.getMany(keys)).map((value, slot) => value && (stripChecksum(keys[slot]!, value) ?? null));
  const [arrivals] = await read([layout.arrivals(bundle)]);
  if ((arrivals?.length ?? 0) < leaves.length * ARRIVAL_BYTES)
    return `the times of the leaves from ${first} are missing or damaged`;
  if (bundle < fullBundles(size) && !(await indexes.hashes.isSound(bundle, size)))
    return 'a page of the index by hash is missing or wrong';

  const swept = leaves.flatMap((leaf, slot) => {
    const { anchor } = toLeaf(leaf, opaque, '');
    return anchor && first + slot < sweptSize(partOfTag(anchor.tag), size) ? [{ ...anchor, index: first + slot }] : [];
  });
  const tips = await read(swept.map(({ tag }) => layout.tip(tag)));
  const runs = await read(swept.map(({ tag, length }) => layout.run(tag, length)));
  const before = runs.map((run) => (run ? decodeRun(run)[0]!.previousLength : 0));
  const runsBefore = await read(swept.map(({ tag }, slot) => layout.run(tag, before[slot]!)));
  const lost = swept.find(({ tag, length }, slot) => {
    const tipLength = tips[slot] ? decodeTip(tag, tips[slot]).length : 0;
    const isRunLost = runs[slot] === null || (tipLength === length && !runs[slot]);
    return tipLength < length || isRunLost || (before[slot]! > 0 && !runsBefore[slot]);
  });
  return lost && `the index entry for the anchor at leaf ${lost.index} is missing or damaged`;
}
