// A page of the index by hash is a list of entries, each a leaf's fingerprint and then its index. A fingerprint is a
// byte string, and so is an entry while it waits for the sweep.

export const FINGERPRINT_BYTES = 11;
const INDEX_BYTES = 5;
const ENTRY_BYTES = FINGERPRINT_BYTES + INDEX_BYTES;
/** With these, a filter wrongly says "perhaps" about once in 400 times. */
const [FILTER_BITS_PER_ENTRY, PROBES] = [16, 4];

const scratch = Buffer.alloc(ENTRY_BYTES);

export function makeEntry(fingerprint: string, index: number): string {
  for (let at = 0; at < FINGERPRINT_BYTES; at++) scratch[at] = fingerprint.charCodeAt(at);
  scratch.writeUIntBE(index, FINGERPRINT_BYTES, INDEX_BYTES);
  return scratch.toString('latin1');
}

/** A fingerprint's first four bytes, little-endian. Its remainders say which pages may hold the entry. */
export function addressOf(fingerprint: string): number {
  return wordAt(fingerprint, 0) >>> 0;
}

function wordAt(text: string, at: number): number {
  const low = text.charCodeAt(at) | (text.charCodeAt(at + 1) << 8) | (text.charCodeAt(at + 2) << 16);
  return low | (text.charCodeAt(at + 3) << 24);
}

export function findInEntries(entries: readonly string[], fingerprint: string): number | undefined {
  const entry = entries.find((one) => one.startsWith(fingerprint));
  return entry === undefined ? undefined : Buffer.from(entry, 'latin1').readUIntBE(FINGERPRINT_BYTES, INDEX_BYTES);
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

// A Bloom filter's probes for a fingerprint start at its bytes 4 to 7, and go in steps of its bytes 7 to 10.

function setProbes(filter: Uint8Array, start: number, step: number): void {
  for (let probe = 0; probe < PROBES; probe++) {
    const bit = ((start + Math.imul(probe, step)) >>> 1) % (8 * filter.length);
    filter[bit >> 3]! |= 1 << (bit & 7);
  }
}

export function mayHold(filter: Uint8Array, fingerprint: string): boolean {
  const start = wordAt(fingerprint, 4);
  const step = wordAt(fingerprint, 7);
  for (let probe = 0; probe < PROBES; probe++) {
    const bit = ((start + Math.imul(probe, step)) >>> 1) % (8 * filter.length);
    if ((filter[bit >> 3]! & (1 << (bit & 7))) === 0) return false;
  }
  return true;
}

export function addToFilter(filter: Uint8Array, fingerprint: string): void {
  setProbes(filter, wordAt(fingerprint, 4), wordAt(fingerprint, 7));
}

export function newFilter(entries: number): Uint8Array {
  return new Uint8Array(1 + (entries * FILTER_BITS_PER_ENTRY) / 8);
}

export function filterOf(page: Buffer): Uint8Array {
  const [filter, words] = [newFilter(page.length / ENTRY_BYTES), wordsOf(page)];
  for (let at = 0; at < page.length; at += ENTRY_BYTES)
    setProbes(filter, words.getInt32(at + 4, true), words.getInt32(at + 7, true));
  return filter;
}
