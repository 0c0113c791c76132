import { createReadStream } from 'node:fs';
import { fileError } from './files.js';

/** Takes exact numbers of bytes from a stream of chunks. */
export class ByteReader {
  readonly #next: () => Promise<IteratorResult<Uint8Array> | undefined>;
  #buffer: Buffer = Buffer.alloc(0);

  constructor(next: () => Promise<IteratorResult<Uint8Array> | undefined>) {
    this.#next = next;
  }

  /** Takes as many as have come already of up to `count` items that each have their length before them in 16 bits. */
  takeSized(count: number): Buffer[] {
    const [buffer, items]: [Buffer, Buffer[]] = [this.#buffer, []];
    let offset = 0;
    while (items.length < count && offset + 2 <= buffer.length) {
      const end = offset + 2 + buffer.readUInt16BE(offset);
      if (end > buffer.length) break;
      items.push(buffer.subarray(offset + 2, (offset = end)));
    }
    this.#buffer = buffer.subarray(offset);
    return items;
  }

  /** Undefined if the stream ends first. */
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

export function readingFile(path: string, chunkBytes?: number): { reader: ByteReader; close: () => void } {
  const stream = createReadStream(path, { highWaterMark: chunkBytes });
  const chunks = stream[Symbol.asyncIterator]() as AsyncIterator<Buffer>;
  const reader = new ByteReader(() =>
    chunks.next().catch((cause: unknown) => Promise.reject(fileError('read', path, cause))),
  );
  return { reader, close: () => stream.destroy() };
}
