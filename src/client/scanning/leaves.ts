// This folder fetches what a scan needs: a witness's latest checkpoint, and the log's leaves. It decides nothing, and
// `proofs/verdict/scan/` checks all that it gives.

import { decodeBundle, firstEntries } from '../../../proofs/tlog/entry-bundle.js';
import type { LeafCache, TileSource } from '../../../proofs/tlog/tile-reader.js';

/**
 * Yields the places to try for a log's entry bundles: the first holder behind the cache, and then each holder itself,
 * whose bundles replace those in the cache.
 */
export function* leafSources(holders: readonly TileSource[], cache: LeafCache | undefined): Generator<TileSource> {
  const saving = holders.map((holder): TileSource => ({
    async tile(tile) {
      const bundle = await holder.tile(tile);
      if (holdsEntries(bundle, tile.width)) cache?.set(tile.index, bundle);
      return bundle;
    },
  }));
  let wasCacheUsed = false;
  yield {
    async tile(tile) {
      const cached = cache?.get(tile.index);
      const bundle = cached && firstEntries(cached, tile.width);
      if (!bundle || !holdsEntries(bundle, tile.width)) return saving[0]!.tile(tile);
      wasCacheUsed = true;
      return bundle;
    },
  };
  yield* saving.slice(wasCacheUsed ? 0 : 1);
}

function holdsEntries(bundle: Uint8Array, count: number): boolean {
  try {
    return firstEntries(bundle, count).length === bundle.length && [...decodeBundle(bundle)].length === count;
  } catch {
    return false;
  }
}
