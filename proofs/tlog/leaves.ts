import { malformed } from '../errors.js';
import { decodeBundle } from './entry-bundle.js';
import type { TileSource } from './tile-reader.js';
import { TILE_WIDTH } from './tiles.js';

const BUNDLES_AHEAD = 4;

/**
 * Yields a log's leaves, unchecked, one entry bundle at a time, up to the largest of `sizes`.
 * @throws at the first bundle that the source does not give.
 */
export async function* readLeaves(
  source: TileSource,
  sizes: readonly number[],
  from = 0,
): AsyncGenerator<Uint8Array[]> {
  const end = Math.max(0, ...sizes);
  const pending: Promise<Uint8Array[]>[] = [];
  for (let start = from - (from % TILE_WIDTH), next = start; start < end; start += TILE_WIDTH) {
    for (; pending.length < BUNDLES_AHEAD && next < end; next += TILE_WIDTH) {
      pending.push(readBundle(source, next, sizes));
      // Prevent an unhandled rejection. The promise is awaited later, unless an earlier bundle fails first.
      pending.at(-1)!.catch(() => undefined);
    }
    const leaves = await pending.shift()!;
    yield leaves.slice(Math.max(0, from - start), end - start);
    if (leaves.length < Math.min(TILE_WIDTH, end - start)) throw malformed(`it has only ${start + leaves.length}`);
  }
}

/**
 * Reads the entry bundle that starts at leaf `start`. It tries the widest that is wanted, then the full bundle, then
 * narrower ones: a log need keep a partial bundle only for sizes that it published, and only until the full one exists.
 */
export async function readBundle(source: TileSource, start: number, sizes: readonly number[]): Promise<Uint8Array[]> {
  const wanted = sizes.filter((size) => size > start).map((size) => Math.min(TILE_WIDTH, size - start));
  const [widest, ...narrower] = wanted.sort((a, b) => b - a);
  let firstFailure: unknown;
  for (const width of new Set([widest!, TILE_WIDTH, ...narrower])) {
    try {
      const leaves: Uint8Array[] = [];
      for (const leaf of decodeBundle(await source.tile({ level: 'entries', index: start / TILE_WIDTH, width }))) {
        if (leaves.push(leaf) > width) break;
      }
      if (leaves.length === width) return leaves;
      throw malformed(`the entry bundle from leaf ${start} does not hold ${width} entries`);
    } catch (error) {
      firstFailure ??= error;
    }
  }
  throw firstFailure;
}
