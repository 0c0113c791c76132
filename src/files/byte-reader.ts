import { createReadStream } from 'node:fs';
import { fileError } from './files.js';

/** Takes exact numbers of bytes from a stream of chunks. */
export class ByteReader {
  readonly #next: () => Promise<IteratorResult<Uint8Array> | undefined>;
  #buffer: Buffer = Buffer.alloc(0);

  constructor(next: () => Promise<IteratorResult<Uint8Array> | undefined>) {
    this.#next = next;
  }

  /**
   * Takes up to `count` items that each have a 16-bit length prefix. It does not wait: it returns only the items that
   * are already buffered in full, which may be none.
   */
  takeLengthPrefixed(count: number): Buffer[] {
    const buffer = this.#buffer;
    const items: Buffer[] = [];
    let offset = 0;
    while (items.length < count && offset + 2 <= buffer.length) {
      const end = offset + 2 + buffer.readUInt16BE(offset);
      if (end > buffer.length) break;
      items.push(buffer.subarray(offset + 2, end));
      offset = end;
    }
    this.#buffer = buffer.subarray(offset);
    return items;
  }

  /** Waits for exactly `count` bytes. Returns undefined if the stream ends first. */
  async take(count: number): Promise<Buffer | undefined> {
    if (this.#buffer.length < count) {
      const parts: Uint8Array[] = [this.#buffer];
      for (let have = this.#buffer.length; have < count;) {
        const next = await this.#next();
        if (!next || next.done) return undefined;
        parts.push(next.value);
        have += next.value.length;
      }
      this.#buffer = Buffer.concat(parts);
    }
    const bytes = this.#buffer.subarray(0, count);
    this.#buffer = this.#buffer.subarray(count);
    return bytes;
  }
}

export function openByteReader(path: string, chunkBytes?: number): { reader: ByteReader; close: () => void } {
  const stream = createReadStream(path, { highWaterMark: chunkBytes });
  const chunks = stream[Symbol.asyncIterator]() as AsyncIterator<Buffer>;
  const reader = new ByteReader(() =>
    chunks.next().catch((cause: unknown) => Promise.reject(fileError('read', path, cause))),
  );
  return { reader, close: () => stream.destroy() };
}
