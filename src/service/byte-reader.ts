/** Takes exact numbers of bytes from a stream of chunks. */
export class ByteReader {
  readonly #next: () => Promise<IteratorResult<Uint8Array> | undefined>;
  #buffer: Buffer = Buffer.alloc(0);

  constructor(next: () => Promise<IteratorResult<Uint8Array> | undefined>) {
    this.#next = next;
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
