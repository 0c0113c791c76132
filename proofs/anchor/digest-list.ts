const PER_BLOCK = 1024;

/**
 * A list of pairs of a chain length and a digest. They are packed into blocks, because an object for each pair would
 * take five times the memory.
 */
export class DigestList {
  readonly #digestBytes: number;
  readonly #blocks: { lengths: number[]; digests: Uint8Array }[] = [];

  constructor(digestBytes: number) {
    this.#digestBytes = digestBytes;
  }

  add(length: number, digest: Uint8Array): void {
    let block = this.#blocks.at(-1);
    if (!block || block.lengths.length === PER_BLOCK) {
      block = { lengths: [], digests: new Uint8Array(PER_BLOCK * this.#digestBytes) };
      this.#blocks.push(block);
    }
    block.digests.set(digest, block.lengths.length * this.#digestBytes);
    block.lengths.push(length);
  }

  *[Symbol.iterator](): Generator<[length: number, digest: Uint8Array]> {
    for (const { lengths, digests } of this.#blocks) {
      for (const [slot, length] of lengths.entries()) {
        yield [length, digests.subarray(slot * this.#digestBytes, (slot + 1) * this.#digestBytes)];
      }
    }
  }
}
