import { parseUtf8 } from '../encoding.js';
import { isFaithfulNumber, MAX_SHORT_LITERAL } from './numbers.js';
import { MAX_JSON_DEPTH } from './strict.js';

export const MAX_ONE_PASS_BYTES = 64 * 1024;
/** Sorting by insertion is the quickest for a few keys, and slow for many. */
const MAX_KEYS = 128;

const [SPACE, QUOTE, COMMA, SLASH, ZERO, NINE, COLON] = [0x20, 0x22, 0x2c, 0x2f, 0x30, 0x39, 0x3a];
const [OPEN_BRACKET, BACKSLASH, CLOSE_BRACKET, LETTER_U] = [0x5b, 0x5c, 0x5d, 0x75];
const [OPEN_BRACE, CLOSE_BRACE, LAST_ASCII] = [0x7b, 0x7d, 0x7f];

const utf8 = new TextEncoder();
/** `out` holds the canonical text, and from this offset on a scratch copy of the members that are being sorted. */
const SCRATCH_START = MAX_ONE_PASS_BYTES + 4;
const out = new Uint8Array(2 * SCRATCH_START);
const words = new DataView(out.buffer);

/** Where `"key":value` lies in `out`. */
interface Member {
  start: number;
  end: number;
}

/**
 * The fast path for records: does the work of `parseStrictJson` and `canonicalJson` in one pass, without building the
 * record. Most tokens are already in their RFC 8785 form, so they are copied, and only the members need sorting. It does
 * not check the grammar, so its result counts only if the bytes are UTF-8 and `JSON.parse` accepts them.
 *
 * Returns undefined for anything unusual, such as a large object, a duplicate key or a key that is not plain ASCII. The
 * caller must then use the slow path.
 * @param leftOut top-level keys to omit from the canonical form, in ASCII, each with its quotes.
 * @returns bytes that the next call overwrites: the canonical form, and that of each omitted key's value.
 */
export function readInOnePass(
  bytes: Uint8Array,
  leftOut: readonly Uint8Array[],
): { canonical: Uint8Array; omitted: (Uint8Array | undefined)[] } | undefined {
  if (bytes.length > MAX_ONE_PASS_BYTES || bytes[0] !== OPEN_BRACE) return undefined;
  const copier = new Copier(bytes);
  try {
    return copier.object(1, leftOut) ? { canonical: out.subarray(0, copier.end), omitted: copier.omitted } : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Copies JSON to `out` in canonical form. Each method that is named after a kind of token copies one, and returns false
 * if the fast path cannot handle it.
 */
class Copier {
  readonly #bytes: Uint8Array;
  #at = 0;
  end = 0;
  readonly omitted: (Uint8Array | undefined)[] = [];

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  object(depth: number, leftOut?: readonly Uint8Array[]): boolean {
    const members: Member[] = [];
    this.#copy(OPEN_BRACE);
    const first = this.end;
    while (!this.#skip(CLOSE_BRACE)) {
      const start = this.end;
      if (members.length === MAX_KEYS || !this.#key() || !this.#copy(COLON) || !this.#value(depth)) return false;
      if (!insertSorted(members, { start, end: this.end })) return false;
      // Every member gets room for a comma.
      this.#skip(COMMA);
      this.end++;
    }
    if (this.end >= MAX_ONE_PASS_BYTES) return false;

    out.copyWithin(SCRATCH_START + first, first, this.end);
    let to = first;
    for (const { start, end } of members) {
      const place = leftOut ? findKey(SCRATCH_START + start, leftOut) : -1;
      if (place >= 0) {
        this.omitted[place] = out.subarray(SCRATCH_START + start + leftOut![place]!.length + 1, SCRATCH_START + end);
        continue;
      }
      if (to > first) out[to++] = COMMA;
      // Four bytes at a time. What is copied past the member's end is overwritten next, or lies past the text.
      for (let offset = 0; offset < end - start; offset += 4) {
        words.setInt32(to + offset, words.getInt32(SCRATCH_START + start + offset, true), true);
      }
      to += end - start;
    }
    out[to] = CLOSE_BRACE;
    this.end = to + 1;
    return true;
  }

  #array(depth: number): boolean {
    while (!this.#copy(CLOSE_BRACKET)) {
      if (!this.#value(depth)) return false;
      this.#copy(COMMA);
    }
    return true;
  }

  #value(depth: number): boolean {
    const byte = this.#peek();
    if (byte === QUOTE) return this.#string();
    if (byte === OPEN_BRACE) return depth < MAX_JSON_DEPTH && this.object(depth + 1);
    if (this.#copy(OPEN_BRACKET)) return depth < MAX_JSON_DEPTH && this.#array(depth + 1);
    return this.#literal();
  }

  /** Accepts only ASCII keys without escapes. Such a key has one spelling, and its bytes sort as its UTF-16 does. */
  #key(): boolean {
    if (!this.#copy(QUOTE)) return false;
    const bytes = this.#bytes;
    for (let at = this.#at, end = this.end; at < bytes.length;) {
      const byte = (out[end++] = bytes[at++]!);
      if (byte === QUOTE) return this.#moveTo(at, end);
      if (byte === BACKSLASH || byte > LAST_ASCII) break;
    }
    return false;
  }

  #string(): boolean {
    const bytes = this.#bytes;
    let isCanonical = true;
    out[this.end] = QUOTE;
    for (let at = this.#at + 1, end = this.end + 1; at < bytes.length;) {
      const byte = (out[end++] = bytes[at++]!);
      if (byte === QUOTE) return isCanonical ? this.#moveTo(at, end) : this.#canonicaliseToken(at);
      if (byte !== BACKSLASH) continue;
      // RFC 8785 writes the other escapes (\" \\ \b \f \n \r \t) as they are.
      const escape = (out[end++] = bytes[at++]!);
      if (escape === LETTER_U || escape === SLASH) isCanonical = false;
    }
    return false;
  }

  /** A number, true, false or null. */
  #literal(): boolean {
    const bytes = this.#bytes;
    let at = this.#at;
    let end = this.end;
    let isDigits = true;
    for (; at < bytes.length; at++) {
      const byte = bytes[at]!;
      if (byte <= SPACE || byte === COMMA || byte === CLOSE_BRACE || byte === CLOSE_BRACKET) break;
      isDigits &&= byte >= ZERO && byte <= NINE;
      out[end++] = byte;
    }
    if (at === this.#at) return false;
    if (isDigits && at - this.#at <= MAX_SHORT_LITERAL) return this.#moveTo(at, end);
    // Of what JSON allows here, only the three words start with a letter.
    return bytes[this.#at]! > NINE ? this.#moveTo(at, end) : this.#canonicaliseToken(at);
  }

  /** Rewrites the string or number that ends before `at` as `JSON.stringify` does, which is its RFC 8785 form. */
  #canonicaliseToken(at: number): boolean {
    const token = parseUtf8(this.#bytes.subarray(this.#at, at), 'the token');
    const value: unknown = JSON.parse(token);
    const canonical = JSON.stringify(value);
    const isSound = typeof value === 'string' ? value.isWellFormed() : canonical === token || isFaithfulNumber(token);
    return isSound && this.#moveTo(at, this.end + utf8.encodeInto(canonical, out.subarray(this.end)).written);
  }

  #moveTo(at: number, end: number): boolean {
    this.#at = at;
    this.end = end;
    return end < MAX_ONE_PASS_BYTES;
  }

  /** The next byte that is not white space. */
  #peek(): number | undefined {
    while (this.#bytes[this.#at]! <= SPACE) this.#at++;
    return this.#bytes[this.#at];
  }

  #skip(byte: number): boolean {
    if (this.#peek() !== byte) return false;
    this.#at++;
    return true;
  }

  #copy(byte: number): boolean {
    if (!this.#skip(byte)) return false;
    out[this.end++] = byte;
    return true;
  }
}

/** Inserts a member in the order of its key. Returns false if the key is a duplicate. */
function insertSorted(members: Member[], member: Member): boolean {
  let place = members.length;
  for (; place > 0; place--) {
    const order = compareKeys(members[place - 1]!.start, member.start);
    if (order === 0) return false;
    if (order < 0) break;
    members[place] = members[place - 1]!;
  }
  members[place] = member;
  return true;
}

/** Compares two keys in `out`, given the offsets of their opening quotes. A prefix sorts before the longer key. */
function compareKeys(one: number, other: number): number {
  for (let offset = 1; ; offset++) {
    const a = out[one + offset]!;
    const b = out[other + offset]!;
    if (a === QUOTE) return b === QUOTE ? 0 : -1;
    if (b === QUOTE) return 1;
    if (a !== b) return a - b;
  }
}

/** Returns which of the keys is at `start` in `out`, or -1. */
function findKey(start: number, keys: readonly Uint8Array[]): number {
  for (let place = 0; place < keys.length; place++) {
    const key = keys[place]!;
    let same = 0;
    while (same < key.length && key[same] === out[start + same]) same++;
    if (same === key.length) return place;
  }
  return -1;
}
