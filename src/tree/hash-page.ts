// A page of the index by hash is a list of entries, each a leaf's fingerprint and then its index. A fingerprint is a
// byte string, and so is an entry while it waits for the sweep.

export const FINGERPRINT_BYTES = 11;
const INDEX_BYTES = 5;
const ENTRY_BYTES = FINGERPRINT_BYTES + INDEX_BYTES;
/** With two probes, a filter wrongly says "perhaps" about once in 70 times. */
const FILTER_BITS_PER_ENTRY = 16;

const scratch = Buffer.alloc(ENTRY_BYTES);

export function makeEntry(fingerprint: string, index: number): string {
  for (let at = 0; at < FINGERPRINT_BYTES; at++) scratch[at] = fingerprint.charCodeAt(at);
  scratch.writeUIntBE(index, FINGERPRINT_BYTES, INDEX_BYTES);
  return scratch.toString('latin1');
}

/** A fingerprint's first four bytes, little-endian. Its remainders say which pages may hold the entry. */
export function addressOf(fingerprint: string): number {
  return wordAt(fingerprint, 0);
}

function wordAt(text: string, at: number): number {
  const low = text.charCodeAt(at) | (text.charCodeAt(at + 1) << 8) | (text.charCodeAt(at + 2) << 16);
  return low + text.charCodeAt(at + 3) * 2 ** 24;
}

export function findInEntries(entries: readonly string[], fingerprint: string): number | undefined {
  const second = fingerprint.charCodeAt(1);
  for (const entry of entries) {
    if (entry.charCodeAt(1) === second && entry.startsWith(fingerprint))
      return Buffer.from(entry, 'latin1').readUIntBE(FINGERPRINT_BYTES, INDEX_BYTES);
  }
  return undefined;
}

export function findInPage(page: Buffer, fingerprint: string): number | undefined {
  for (let at = -1; (at = page.indexOf(fingerprint, at + 1, 'latin1')) >= 0;) {
    if (at % ENTRY_BYTES === 0) return page.readUIntBE(at + FINGERPRINT_BYTES, INDEX_BYTES);
  }
  return undefined;
}

const wordsOf = (page: Buffer): DataView => new DataView(page.buffer, page.byteOffset, page.length);

/** Takes out of a page, in place, the entries whose address leaves this remainder. `period` is a power of two. */
export function splitPage(page: Buffer, remainder: number, period: number): { kept: Buffer; moved: Buffer } {
  const moved = Buffer.allocUnsafe(page.length);
  const [from, other] = [wordsOf(page), wordsOf(moved)];
  let [keptBytes, movedBytes] = [0, 0];
  for (let at = 0; at < page.length; at += ENTRY_BYTES) {
    const moves = (from.getUint32(at, true) & (period - 1)) >>> 0 === remainder;
    const to = moves ? other : from;
    const offset = (moves ? (movedBytes += ENTRY_BYTES) : (keptBytes += ENTRY_BYTES)) - ENTRY_BYTES;
    for (let word = 0; word < ENTRY_BYTES; word += 4) to.setInt32(offset + word, from.getInt32(at + word));
  }
  return { kept: page.subarray(0, keptBytes), moved: moved.subarray(0, movedBytes) };
}

/** Builds a Bloom filter of a page, an eighth of its size. The probes are bytes 4 to 7 and 7 to 10 of a fingerprint. */
export function filterOf(page: Buffer): Uint8Array {
  const filter = new Uint8Array(1 + ((page.length / ENTRY_BYTES) * FILTER_BITS_PER_ENTRY) / 8);
  const words = wordsOf(page);
  for (let at = 0; at < page.length; at += ENTRY_BYTES) {
    for (let probe = 4; probe <= 7; probe += 3) {
      const bit = (words.getUint32(at + probe, true) >>> 1) % (8 * filter.length);
      filter[bit >> 3]! |= 1 << (bit & 7);
    }
  }
  return filter;
}

export function mayHold(filter: Uint8Array, fingerprint: string): boolean {
  for (let probe = 4; probe <= 7; probe += 3) {
    const bit = (wordAt(fingerprint, probe) >>> 1) % (8 * filter.length);
    if ((filter[bit >> 3]! & (1 << (bit & 7))) === 0) return false;
  }
  return true;
}
