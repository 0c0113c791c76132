import { parseUtf8 } from './encoding.js';
import { malformed } from './errors.js';

// A strict reader for untrusted CBOR. cbor-x is not used for that, because it builds objects from tags, hides duplicate
// keys and repairs bad UTF-8.

const MAX_DEPTH = 16;
/** Bounds memory: an item of one byte can take two hundred once it is decoded. */
const MAX_ITEMS = 2 ** 22;
/** V8 hashes very long text by its length alone, which would make a map of such keys quadratic. */
const MAX_KEY_LENGTH = 1024;

const MAJOR = { unsigned: 0, negative: 1, bytes: 2, text: 3, array: 4, map: 5, tag: 6 } as const;
const CONSTANTS = new Map([
  [0xf4, false],
  [0xf5, true],
  [0xf6, null],
]);

/**
 * Reads one item made of integers, byte and text strings, arrays, maps, null, true and false, all of definite length.
 * A map comes back as a Map, whose keys are integers or text. An integer is a BigInt only beyond ±(2^53-1), and a byte
 * string is a view of `bytes`. The encoding need not be deterministic.
 * @throws `malformed`
 */
export function parsePlainCbor(bytes: Uint8Array, what: string): unknown {
  return parseItems(bytes, what, 1)[0];
}

/** The same for one item or more, end to end. The limit on items is for all together. @throws `malformed` */
export function parsePlainCborSequence(bytes: Uint8Array, what: string): unknown[] {
  return parseItems(bytes, what, Infinity);
}

function parseItems(bytes: Uint8Array, what: string, most: number): unknown[] {
  let offset = 0;
  let items = 0;

  function readBytes(length: number | bigint): Uint8Array {
    if (length > bytes.length - offset) throw malformed(`${what} is cut short`);
    return bytes.subarray(offset, (offset += Number(length)));
  }

  function readArgument(info: number): number | bigint {
    if (info < 24) return info;
    if (info > 27) throw malformed(`${what} has a CBOR item without a definite length`);
    return toNumberIfSafe(readBytes(2 ** (info - 24)).reduce((value, byte) => (value << 8n) | BigInt(byte), 0n));
  }

  function readMap(size: number | bigint, depth: number): Map<unknown, unknown> {
    const map = new Map<unknown, unknown>();
    while (map.size < size) {
      const key = readItem(depth);
      if (!isKey(key)) {
        throw malformed(`${what} has a map key that is not an integer or text of up to ${MAX_KEY_LENGTH} characters`);
      }
      if (map.has(key)) throw malformed(`${what} has a duplicate map key`);
      map.set(key, readItem(depth));
    }
    return map;
  }

  function readItem(depth: number): unknown {
    if (++items > MAX_ITEMS) throw malformed(`${what} has over ${MAX_ITEMS} CBOR items`);
    const initial = readBytes(1)[0]!;
    if (CONSTANTS.has(initial)) return CONSTANTS.get(initial);
    const major = initial >> 5;
    if (major >= MAJOR.tag) throw malformed(`${what} has a CBOR tag, float or simple value, which is not allowed`);

    const argument = readArgument(initial & 0x1f);
    if (major === MAJOR.unsigned) return argument;
    if (major === MAJOR.negative) return toNumberIfSafe(-1n - BigInt(argument));
    if (major === MAJOR.bytes) return readBytes(argument);
    if (major === MAJOR.text) return parseUtf8(readBytes(argument), `text in ${what}`);

    if (depth === MAX_DEPTH) throw malformed(`${what} is nested more than ${MAX_DEPTH} levels deep`);
    if (major === MAJOR.map) return readMap(argument, depth + 1);
    const array: unknown[] = [];
    while (array.length < argument) array.push(readItem(depth + 1));
    return array;
  }

  const values = [readItem(0)];
  while (offset < bytes.length && values.length < most) values.push(readItem(0));
  if (offset < bytes.length) throw malformed(`${what} has bytes after its end`);
  return values;
}

function toNumberIfSafe(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function isKey(key: unknown): boolean {
  return typeof key === 'string' ? key.length <= MAX_KEY_LENGTH : typeof key === 'number' || typeof key === 'bigint';
}
