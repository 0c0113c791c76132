import type { History } from '../anchor/history.js';
import {
  ANCHOR_PREFIX,
  ARRAY,
  BYTES,
  HASH_FIELD_BYTES,
  INTEGER,
  NO_PREVIOUS,
  ONE_BYTE,
  TEXT,
  widthOf,
  type Anchor,
} from '../anchor/leaf.js';
import { HASH_BYTES } from '../encoding.js';
import { leafHash } from '../merkle/hash.js';

/**
 * Encodes an anchor as a leaf, in deterministic CBOR.
 * @param allocate lets a server, which makes many anchors, take their buffers from a pool.
 */
export function encodeAnchor(
  { tag, profile, length, commitment, previous }: Anchor,
  allocate = (size: number): Uint8Array => new Uint8Array(size),
): Uint8Array {
  const fixed = ANCHOR_PREFIX.length + 3 + 3 * HASH_FIELD_BYTES;
  const leaf = allocate(fixed + widthOf(profile.length) + profile.length + widthOf(length));
  let offset = ANCHOR_PREFIX.length;
  const writeArgument = (type: number, value: number): void => {
    const width = widthOf(value);
    leaf[offset++] = type + (width === 0 ? value : ONE_BYTE + 31 - Math.clz32(width));
    for (let place = width - 1; place >= 0; place--, value = Math.floor(value / 256))
      leaf[offset + place] = value % 256;
    offset += width;
  };
  const writeHash = (value: Uint8Array): void => {
    writeArgument(BYTES, HASH_BYTES);
    leaf.set(value, offset);
    offset += HASH_BYTES;
  };

  leaf.set(ANCHOR_PREFIX);
  writeArgument(ARRAY, 5);
  writeHash(tag);
  writeArgument(TEXT, profile.length);
  for (let place = 0; place < profile.length; place++) leaf[offset++] = profile.charCodeAt(place);
  writeArgument(INTEGER, length);
  writeHash(commitment);
  writeHash(previous);
  return leaf;
}

/**
 * Rebuilds a history's leaves. Every anchor has the same tag and profile, and each link is the previous leaf's hash.
 */
export function* leavesOf(history: History): Generator<Uint8Array> {
  let previous = NO_PREVIOUS;
  for (const point of history) {
    const leaf = encodeAnchor({ ...history.latest!.anchor, ...point, previous });
    previous = leafHash(leaf);
    yield leaf;
  }
}
