/** A number as part of a key: eight bytes, so that keys sort as the numbers do. */
function writeNumber(target: Buffer, value: number, offset: number): number {
  target.writeUInt32BE(Math.floor(value / 2 ** 32), offset);
  return target.writeUInt32BE(value % 2 ** 32, offset + 4);
}

export function readNumber(source: Buffer, offset: number): number {
  return source.readUInt32BE(offset) * 2 ** 32 + source.readUInt32BE(offset + 4);
}

/** For text with one character for each byte. */
export function writeText(target: Uint8Array, text: string, offset: number): number {
  for (let at = 0; at < text.length; at++) target[offset + at] = text.charCodeAt(at);
  return offset + text.length;
}

/** Joins bytes, such text and numbers into a key or a value. */
export function pack(...parts: readonly (Uint8Array | string | number)[]): Buffer {
  let length = 0;
  for (const part of parts) length += typeof part === 'number' ? 8 : part.length;
  const packed = Buffer.allocUnsafe(length);
  let offset = 0;
  for (const part of parts) {
    if (typeof part === 'number') offset = writeNumber(packed, part, offset);
    else if (typeof part === 'string') offset = writeText(packed, part, offset);
    else {
      packed.set(part, offset);
      offset += part.length;
    }
  }
  return packed;
}

/** With one character for each byte, such as a Map takes for a key. */
export function asText(bytes: Uint8Array): string {
  // Asking a small array for its `buffer` would move it off the heap.
  return Buffer.isBuffer(bytes) ? bytes.toString('latin1') : String.fromCharCode.apply(null, bytes as never);
}

/** The reverse of `asText`. */
export function bytesOf(text: string): Buffer {
  return Buffer.from(text, 'latin1');
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function hexOf(bytes: Uint8Array): string {
  return asBuffer(bytes).toString('hex');
}

/**
 * Roughly in the order of their keys, which lets a store find each next to the one before, at two thirds of the cost.
 * @param start where in an item's text its random bytes start.
 */
export function inKeyOrder<Item>(items: readonly Item[], keyOf: (item: Item) => string, start = 0): Item[] {
  const ranks = new Float64Array(items.length);
  items.forEach((item, slot) => {
    const text = keyOf(item);
    ranks[slot] = (text.charCodeAt(start) * 256 + text.charCodeAt(start + 1)) * items.length + slot;
  });
  const sorted: Item[] = [];
  for (const rank of ranks.sort()) sorted.push(items[rank % items.length]!);
  return sorted;
}
