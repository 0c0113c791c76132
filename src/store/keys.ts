/** Writes a number as eight big-endian bytes, so that keys sort in the same order as the numbers in them. */
export function writeNumber(target: Buffer, value: number, offset: number): number {
  target.writeUInt32BE(Math.floor(value / 2 ** 32), offset);
  return target.writeUInt32BE(value % 2 ** 32, offset + 4);
}

export function readNumber(source: Buffer, offset: number): number {
  return source.readUInt32BE(offset) * 2 ** 32 + source.readUInt32BE(offset + 4);
}

/** Copies a byte string (see `toByteString`) into `target`, and returns the offset after it. */
export function writeByteString(target: Uint8Array, text: string, offset: number): number {
  for (let at = 0; at < text.length; at++) target[offset + at] = text.charCodeAt(at);
  return offset + text.length;
}

/** Concatenates bytes, byte strings and numbers (eight bytes each) into a key or a value. */
export function pack(...parts: readonly (Uint8Array | string | number)[]): Buffer {
  let length = 0;
  for (const part of parts) length += typeof part === 'number' ? 8 : part.length;
  const packed = Buffer.allocUnsafe(length);
  let offset = 0;
  for (const part of parts) {
    if (typeof part === 'number') offset = writeNumber(packed, part, offset);
    else if (typeof part === 'string') offset = writeByteString(packed, part, offset);
    else {
      packed.set(part, offset);
      offset += part.length;
    }
  }
  return packed;
}

/**
 * Converts bytes to a "byte string", which has one Latin-1 character for each byte. Unlike an array, a byte string can
 * be the key of a Map.
 */
export function toByteString(bytes: Uint8Array): string {
  // Wrapping a small array in a Buffer would read its `buffer`, which makes V8 move its bytes off the heap.
  return Buffer.isBuffer(bytes) ? bytes.toString('latin1') : String.fromCharCode.apply(null, bytes as never);
}

/** The reverse of `toByteString`. */
export function fromByteString(text: string): Buffer {
  return Buffer.from(text, 'latin1');
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function hexOf(bytes: Uint8Array): string {
  return asBuffer(bytes).toString('hex');
}

/**
 * Sorts items by two bytes of their keys. That is enough for a store to find each key near the previous one, at two
 * thirds of the cost of random order.
 * @param keyOf returns an item's key as a byte string.
 * @param start the offset in that key at which its random bytes begin.
 */
export function sortRoughlyByKey<Item>(items: readonly Item[], keyOf: (item: Item) => string, start = 0): Item[] {
  // Each rank encodes the two bytes and then the item's position, so that a plain numeric sort does the work.
  const ranks = new Float64Array(items.length);
  items.forEach((item, slot) => {
    const text = keyOf(item);
    ranks[slot] = (text.charCodeAt(start) * 256 + text.charCodeAt(start + 1)) * items.length + slot;
  });
  const sorted: Item[] = [];
  for (const rank of ranks.sort()) sorted.push(items[rank % items.length]!);
  return sorted;
}
