import { randomBytes } from 'node:crypto';
import { hexToBytes, utf8ToBytes } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { placeholderOf } from '../../proofs/hosted/content.js';
import { canonicalJson } from '../../proofs/json/canonical.js';
import { ExactNumber } from '../../proofs/json/exact-number.js';

const MAX_DEPTH = 48;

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

/** The salted digest and the size of a value's RFC 8785 form. The value must come from `copyAsJson`. */
export function saltedDigest(value: unknown, salt: string): { digest: string; bytes: number } {
  const text = utf8ToBytes(canonicalJson(value ?? null));
  return { digest: placeholderOf(hexToBytes(salt), text), bytes: text.length };
}
