import { viewAnchor } from '../../proofs/anchor/leaf.js';
import { equalBytes, HASH_BYTES } from '../../proofs/encoding.js';
import { hashesAtLevel, TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { stripChecksum } from '../store/checked.js';
import { fromByteString, readNumber } from '../store/keys.js';
import { HashTile } from './hash-tile.js';
import { storedLeaves } from './right-edge.js';
import { leafHashString } from './string-hash.js';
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

async function findIndexDamage(
  { store, layout }: Tree,
  bundle: number,
  leaves: readonly Uint8Array[],
  opaque: boolean,
): Promise<string | undefined> {
  const first = bundle * TILE_WIDTH;
  const indexes = await store.getMany(leaves.map((leaf) => layout.indexByHash(leafHashString(leaf))));
  // A repeated leaf is indexed at its first place.
  const unindexed = indexes.findIndex((value, slot) => value?.length !== 8 || readNumber(value, 0) > first + slot);
  if (unindexed >= 0) return `the index entry for the hash of leaf ${first + unindexed} is missing or wrong`;

  const anchors = leaves.flatMap((leaf, slot) => {
    const anchor = opaque ? undefined : viewAnchor(leaf);
    return anchor ? [{ index: first + slot, key: layout.anchor(anchor.tag, anchor.length) }] : [];
  });
  const rows = await store.getMany(anchors.map(({ key }) => key));
  const lost = anchors.find(({ key }, slot) => !rows[slot] || !stripChecksum(key, rows[slot]));
  return lost && `the index entry for the anchor at leaf ${lost.index} is missing or damaged`;
}
