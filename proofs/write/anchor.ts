import type { History } from '../anchor/history.js';
import {
  ANCHOR_PREFIX,
  CBOR_ARRAY,
  CBOR_BYTES,
  CBOR_INTEGER,
  CBOR_ONE_BYTE_ARGUMENT,
  CBOR_TEXT,
  cborArgumentBytes,
  HASH_FIELD_BYTES,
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
  const leaf = allocate(fixed + cborArgumentBytes(profile.length) + profile.length + cborArgumentBytes(length));
  let offset = ANCHOR_PREFIX.length;
  const writeArgument = (type: number, value: number): void => {
    const width = cborArgumentBytes(value);
    leaf[offset++] = type + (width === 0 ? value : CBOR_ONE_BYTE_ARGUMENT + 31 - Math.clz32(width));
    for (let place = width - 1; place >= 0; place--, value = Math.floor(value / 256))
      leaf[offset + place] = value % 256;
    offset += width;
  };
  const writeHash = (value: Uint8Array): void => {
    writeArgument(CBOR_BYTES, HASH_BYTES);
    leaf.set(value, offset);
    offset += HASH_BYTES;
  };

  leaf.set(ANCHOR_PREFIX);
  writeArgument(CBOR_ARRAY, 5);
  writeHash(tag);
  writeArgument(CBOR_TEXT, profile.length);
  for (let place = 0; place < profile.length; place++) leaf[offset++] = profile.charCodeAt(place);
  writeArgument(CBOR_INTEGER, length);
  writeHash(commitment);
  writeHash(previous);
  return leaf;
}

/**
 * Rebuilds a history's leaves, from the block that holds the first anchor longer than `after`. Every anchor has the same
 * tag and profile, and each link is the previous leaf's hash.
 */
export async function* rebuildAnchorLeaves(
  history: History,
  after = 0,
): AsyncGenerator<{ leaf: Uint8Array; length: number; hash: Uint8Array }> {
  for await (const block of history.blocksAfter(after)) {
    let hash = block.previous;
    for (const [length, commitment] of block.points) {
      const leaf = encodeAnchor({ ...history.latest!.anchor, length, commitment, previous: hash });
      hash = leafHash(leaf);
      yield { leaf, length, hash };
    }
  }
}

/** Finds the first anchor that covers a record: its leaf, its length, and the leaf before it. */
export async function coveringAnchor(
  history: History,
  record: number,
): Promise<{ leaf: Uint8Array; length: number; previous?: Uint8Array } | undefined> {
  let previous: Uint8Array | undefined;
  for await (const { leaf, length } of rebuildAnchorLeaves(history, history.blockStart(record) - 1)) {
    if (length >= record) return { leaf, length, previous };
    previous = leaf;
  }
  return undefined;
}
