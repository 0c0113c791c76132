import { equalBytes } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import type { TreeHead } from '../../proofs/merkle/check.js';
import { leafHash, RootBuilder, rootOf } from '../../proofs/merkle/hash.js';
import { readLeaves } from '../../proofs/tlog/leaves.js';
import { readTile, type TileSource } from '../../proofs/tlog/tile-reader.js';
import { formatTilePath, hashesAtLevel, TILE_WIDTH } from '../../proofs/tlog/tiles.js';

/** The first place where a served tile differs from the one computed from the leaves. */
interface Mismatch {
  level: number;
  /** The hash's index among all the hashes of that level. */
  position: number;
  what: string;
  isMissing?: boolean;
}

/**
 * Rebuilds a tiled log from its entry bundles, and checks every tile and the root against the result.
 * @returns a description of the first damage, or undefined if there is none.
 * @throws `unreachable` if the source cannot be read.
 */
export async function checkTiles(
  source: TileSource,
  { size, root }: TreeHead,
  onProgress?: (leaves: number) => void,
): Promise<string | undefined> {
  const tree = new RootBuilder();
  // For each level above 0, the hashes of the tile that is still being filled.
  const unfinished: Uint8Array[][] = [];
  let mismatch: Mismatch | undefined;
  let count = 0;

  /** Compares the last tile so far at this level with the one that the source serves. */
  async function compare(level: number, hashes: readonly Uint8Array[]): Promise<void> {
    const start = hashesAtLevel(level, count) - hashes.length;
    const path = formatTilePath({ level, index: start / TILE_WIDTH, width: hashes.length });
    try {
      const served = await readTile(source, level, start / TILE_WIDTH, size);
      const slot = hashes.findIndex((hash, at) => !equalBytes(hash, served[at]!));
      if (slot >= 0) mismatch ??= { level, position: start + slot, what: `hash ${slot} of ${path}` };
    } catch (error) {
      mismatch ??= { level, position: start, what: `${path} cannot be read: ${damageMessage(error)}`, isMissing: true };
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
    return `${path} cannot be read: ${damageMessage(error)}`;
  }
  for (const [level, hashes] of unfinished.entries()) if (hashes?.length) await compare(level, hashes);
  return describeDamage(mismatch, equalBytes(tree.root(), root));
}

/**
 * Returns the message of an error that shows damage, and rethrows any other. An unreachable or busy server is not
 * damage.
 */
function damageMessage(error: unknown): string {
  if (error instanceof AnchorlogError && ['malformed', 'no-file'].includes(error.code)) return error.message;
  throw error;
}

/** Describes the damage. Whether the leaves give the signed root tells which side of a mismatch is wrong. */
function describeDamage(mismatch: Mismatch | undefined, leavesAreRight: boolean): string | undefined {
  if (!mismatch)
    return leavesAreRight ? undefined : "the leaves and tiles fit each other, but not the checkpoint's root";
  const { level, position, what, isMissing } = mismatch;
  if (isMissing) return what;
  if (leavesAreRight) return `${what} is wrong; the leaves are sound`;
  const span = TILE_WIDTH ** level;
  const leaves = level === 0 ? `leaf ${position} does` : `leaves ${position * span} to ${(position + 1) * span - 1} do`;
  return `${leaves} not match ${what}, and the leaves do not give the checkpoint's root`;
}
