/** A number as part of a key: eight bytes, so that keys sort as the numbers do. */
export function writeNumber(target: Buffer, value: number, offset: number): number {
  target.writeUInt32BE(Math.floor(value / 2 ** 32), offset);
  return target.writeUInt32BE(value % 2 ** 32, offset + 4);
}

export function readNumber(source: Buffer, offset: number): number {
  return source.readUInt32BE(offset) * 2 ** 32 + source.readUInt32BE(offset + 4);
}

/** Joins bytes, ASCII text and numbers into a key or a value. */
export function pack(...parts: readonly (Uint8Array | string | number)[]): Buffer {
  let length = 0;
  for (const part of parts) length += typeof part === 'number' ? 8 : part.length;
  const packed = Buffer.allocUnsafe(length);
  let offset = 0;
  for (const part of parts) {
    if (typeof part === 'number') offset = writeNumber(packed, part, offset);
    else if (typeof part === 'string') offset += packed.write(part, offset, 'latin1');
    else {
      packed.set(part, offset);
      offset += part.length;
    }
  }
  return packed;
}

/** Bytes as a key for a Map. */
export function mapKey(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('latin1');
}
