import { createHash, randomBytes, type Hash } from 'node:crypto';
import { hexToBytes, utf8ToBytes } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { PLACEHOLDER_PREFIX, placeholderOf } from '../../proofs/hosted/content.js';
import { canonicalJson } from '../../proofs/json/canonical.js';
import { ExactNumber } from '../../proofs/json/exact-number.js';

const MAX_DEPTH = 48;
/** A larger value has its digest recorded like any other, but is never kept. */
const MAX_KEPT_BYTES = 4 * 1024 * 1024;

export interface Digested {
  digest: string;
  salt: string;
  /** The size of the value's RFC 8785 form. */
  bytes: number;
  /** That form, unless it is too large to keep. */
  text?: string;
}

/** 128 random bits in hex: a salt, a nonce or an ID. */
export function randomHex(): string {
  if (random.used === random.bytes.length) random = { bytes: randomBytes(4096), used: 0 };
  return random.bytes.toString('hex', random.used, (random.used += 16));
}

/** Random bytes are fetched ahead, because a call for 16 costs nearly as much as one for 4,096. */
let random = { bytes: Buffer.alloc(0), used: 0 };

/**
 * Makes a deep copy that the caller cannot change afterwards. It refuses any value that JSON would write the same as
 * another, such as a `Map` or `NaN`, because one digest would then stand for both.
 * @throws `bad-argument`
 */
export function copyAsJson<Value>(value: Value, depth = 0): Value {
  const refuse = (what: string): never => {
    throw new AnchorlogError('bad-argument', `only plain JSON can be recorded, not ${what}`);
  };
  if (value === null || typeof value === 'boolean' || value instanceof ExactNumber) return value;
  if (typeof value === 'string') return value.isWellFormed() ? value : refuse('a lone surrogate');
  // Adding 0 turns -0 into 0, as JSON does.
  if (typeof value === 'number') return Number.isFinite(value) ? ((value + 0) as Value) : refuse(String(value));
  if (typeof value !== 'object') return refuse(`a value of the type ${typeof value}`);
  if (depth === MAX_DEPTH) return refuse(`a value that nests deeper than ${MAX_DEPTH}`);
  if (Array.isArray(value)) return Array.from(value, (item: unknown) => copyAsJson(item, depth + 1)) as Value;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) return refuse('an instance of a class');
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return Object.fromEntries(fields.map(([key, field]) => [copyAsJson(key), copyAsJson(field, depth + 1)])) as Value;
}

/** The salted digest of a value's RFC 8785 form. The value must come from `copyAsJson`. */
export function saltedDigest(value: unknown, salt = randomHex()): Digested {
  const text = canonicalJson(value ?? null);
  const encoded = utf8ToBytes(text);
  const digest = placeholderOf(hexToBytes(salt), encoded);
  return { digest, salt, bytes: encoded.length, text: keepable(text) };
}

export function keepable(text: string): string | undefined {
  return Buffer.byteLength(text) <= MAX_KEPT_BYTES ? text : undefined;
}

/** Gives what `saltedDigest` would for a list, from one item at a time and in bounded memory. */
export class ListDigest {
  length = 0;
  readonly #salt = randomHex();
  readonly #toJson: (item: unknown) => unknown;
  /** Undefined once an item was not plain JSON. */
  #hash: Hash | undefined = createHash('sha256').update(hexToBytes(this.#salt));
  #bytes = 0;
  #text: string | undefined;

  constructor(toJson: (item: unknown) => unknown, keepsText: boolean) {
    this.#toJson = toJson;
    this.#text = keepsText ? '' : undefined;
    this.#write('[');
  }

  add(item: unknown): void {
    const separator = this.length++ === 0 ? '' : ',';
    try {
      if (this.#hash) this.#write(separator + canonicalJson(copyAsJson(this.#toJson(item), 1)));
    } catch {
      this.#hash = this.#text = undefined;
    }
  }

  finish(): Digested | undefined {
    if (!this.#hash) return undefined;
    this.#write(']');
    const digest = PLACEHOLDER_PREFIX + this.#hash.digest('hex');
    return { digest, salt: this.#salt, bytes: this.#bytes, text: this.#text };
  }

  #write(text: string): void {
    this.#hash!.update(text);
    this.#bytes += Buffer.byteLength(text);
    this.#text = this.#text === undefined || this.#bytes > MAX_KEPT_BYTES ? undefined : this.#text + text;
  }
}
