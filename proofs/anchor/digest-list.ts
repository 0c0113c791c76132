/**
 * A list of pairs of a chain length and a digest. The digests share one array, because an object for each pair would
 * take five times the memory.
 */
export class DigestList {
  readonly #digestBytes: number;
  readonly #lengths: number[] = [];
  #digests = new Uint8Array();

  constructor(digestBytes: number) {
    this.#digestBytes = digestBytes;
  }

  get size(): number {
    return this.#lengths.length;
  }

  add(length: number, digest: Uint8Array): void {
    const offset = this.size * this.#digestBytes;
    if (offset === this.#digests.length) {
      const larger = new Uint8Array(2 * offset || this.#digestBytes);
      larger.set(this.#digests);
      this.#digests = larger;
    }
    this.#digests.set(digest, offset);
    this.#lengths.push(length);
  }

  *[Symbol.iterator](): Generator<[length: number, digest: Uint8Array]> {
    for (const [slot, length] of this.#lengths.entries())
      yield [length, this.#digests.subarray(slot * this.#digestBytes, (slot + 1) * this.#digestBytes)];
  }
}
