import { equalBytes } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import type { TreeHead } from '../../proofs/merkle/check.js';
import { leafHash, RootBuilder, rootOf } from '../../proofs/merkle/hash.js';
import { readLeaves } from '../../proofs/tlog/leaves.js';
import { readTile, type TileSource } from '../../proofs/tlog/tile-reader.js';
import { formatTilePath, hashesAtLevel, TILE_WIDTH } from '../../proofs/tlog/tiles.js';

/** The first place where a served tile is not what the leaves give. */
interface Mismatch {
  level: number;
  /** Among all the hashes of that level. */
  position: number;
  what: string;
  isMissing?: boolean;
}

/**
 * Rebuilds a tiled log from its entry bundles, and holds every tile and the root against that.
 * @returns the first damage, in words. @throws `unreachable` if the source cannot say.
 */
export async function checkTiles(
  source: TileSource,
  { size, root }: TreeHead,
  onProgress?: (leaves: number) => void,
): Promise<string | undefined> {
  const tree = new RootBuilder();
  const unfinished: Uint8Array[][] = [];
  let mismatch: Mismatch | undefined;
  let count = 0;

  /** Compares the tile of this level that the leaves so far end in. */
  async function compare(level: number, hashes: readonly Uint8Array[]): Promise<void> {
    const start = hashesAtLevel(level, count) - hashes.length;
    const path = formatTilePath({ level, index: start / TILE_WIDTH, width: hashes.length });
    try {
      const served = await readTile(source, level, start / TILE_WIDTH, size);
      const slot = hashes.findIndex((hash, at) => !equalBytes(hash, served[at]!));
      if (slot >= 0) mismatch ??= { level, position: start + slot, what: `hash ${slot} of ${path}` };
    } catch (error) {
      mismatch ??= { level, position: start, what: `${path} cannot be read: ${damageIn(error)}`, isMissing: true };
    }
  }

  try {
    for await (const leaves of readLeaves(source, [size])) {
      let hashes = leaves.map(leafHash);
      for (const hash of hashes) tree.add(hash);
      count += leaves.length;
      await compare(0, hashes);
      for (let level = 1; hashes.length === TILE_WIDTH; level++) {
        hashes = unfinished[level] = [...(unfinished[level] ?? []), rootOf(hashes)];
        if (hashes.length < TILE_WIDTH) break;
        await compare(level, hashes);
        unfinished[level] = [];
      }
      onProgress?.(count);
    }
  } catch (error) {
    const path = formatTilePath({
      level: 'entries',
      index: count / TILE_WIDTH,
      width: Math.min(TILE_WIDTH, size - count),
    });
    return `${path} cannot be read: ${damageIn(error)}`;
  }
  for (const [level, hashes] of unfinished.entries()) if (hashes?.length) await compare(level, hashes);
  return describe(mismatch, equalBytes(tree.root(), root));
}

/** A server that cannot be reached, or that is only busy, has shown no damage. */
function damageIn(error: unknown): string {
  if (error instanceof AnchorlogError && ['malformed', 'no-file'].includes(error.code)) return error.message;
  throw error;
}

/** The signed root says which side of a mismatch is wrong. */
function describe(mismatch: Mismatch | undefined, leavesAreRight: boolean): string | undefined {
  if (!mismatch)
    return leavesAreRight ? undefined : "the leaves and tiles fit each other, but not the checkpoint's root";
  const { level, position, what, isMissing } = mismatch;
  if (isMissing) return what;
  if (leavesAreRight) return `${what} is wrong; the leaves are sound`;
  const span = TILE_WIDTH ** level;
  const leaves = level === 0 ? `leaf ${position} does` : `leaves ${position * span} to ${(position + 1) * span - 1} do`;
  return `${leaves} not match ${what}, and the leaves do not give the checkpoint's root`;
}
