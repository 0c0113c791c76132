import { malformed } from '../errors.js';

// The entry bundles of c2sp.org/tlog-tiles: each leaf is preceded by its length, in two bytes, big-endian.

export const MAX_LEAF_BYTES = 65_535;

/** @throws `malformed` if a leaf does not fit its 16-bit length. */
export function encodeBundle(leaves: readonly Uint8Array[]): Uint8Array {
  const bundle = new Uint8Array(leaves.reduce((total, leaf) => total + 2 + leaf.length, 0));
  let offset = 0;
  for (const leaf of leaves) {
    if (leaf.length > MAX_LEAF_BYTES) throw malformed(`a leaf of ${leaf.length} bytes is over ${MAX_LEAF_BYTES}`);
    bundle[offset] = leaf.length >> 8;
    bundle[offset + 1] = leaf.length & 0xff;
    bundle.set(leaf, offset + 2);
    offset += 2 + leaf.length;
  }
  return bundle;
}

/** Yields the leaves, as views into `bundle`. @throws `malformed` if it ends inside an entry. */
export function* decodeBundle(bundle: Uint8Array): Generator<Uint8Array> {
  for (let offset = 0; offset < bundle.length;) {
    const end = offset + 2 + ((bundle[offset]! << 8) | (bundle[offset + 1] ?? 0));
    if (end > bundle.length) throw malformed('the entry bundle ends in the middle of an entry');
    yield bundle.subarray(offset + 2, end);
    offset = end;
  }
}

/** The start of a bundle, with at most `count` entries. */
export function firstEntries(bundle: Uint8Array, count: number): Uint8Array {
  let end = 0;
  for (let left = count; left > 0 && end < bundle.length; left--)
    end += 2 + bundle[end]! * 256 + (bundle[end + 1] ?? 0);
  return bundle.subarray(0, end);
}
