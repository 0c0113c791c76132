const WORDS = 4;

/** A set of 128-bit hashes with a fixed size. A `Set` of their strings would take three times the memory. */
export class KeyTable {
  readonly #words: Int32Array;
  readonly #mask: number;

  /** @param capacity the most keys that will be added. */
  constructor(capacity: number) {
    const slots = 2 ** Math.ceil(Math.log2(2 * capacity));
    this.#words = new Int32Array(slots * WORDS);
    this.#mask = slots - 1;
  }

  has(key: string): boolean {
    return this.#words[this.#find(toWords(key))] !== 0;
  }

  add(key: string): void {
    const words = toWords(key);
    this.#words.set(words, this.#find(words));
  }

  /** The offset of the key's slot, or else of the empty slot where it belongs. */
  #find(key: Int32Array): number {
    const words = this.#words;
    for (let slot = key[1]!; ; slot++) {
      const at = (slot & this.#mask) * WORDS;
      if (words[at] === 0) return at;
      if (words[at] === key[0] && words[at + 1] === key[1] && words[at + 2] === key[2] && words[at + 3] === key[3])
        return at;
    }
  }
}

const scratch = new Int32Array(WORDS);
const scratchBytes = Buffer.from(scratch.buffer);

function toWords(hex: string): Int32Array {
  scratchBytes.write(hex, 'hex');
  // A first word of 0 marks an empty slot.
  scratch[0] ||= 1;
  return scratch;
}
