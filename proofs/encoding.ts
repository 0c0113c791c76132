import { base64 } from '@scure/base';
import { malformed } from './errors.js';

export { concatBytes, hexToBytes, utf8ToBytes } from '@noble/hashes/utils.js';
// `equalBytes` takes the same time wherever the first difference is.
export { equalBytes } from '@noble/curves/utils.js';

export const HASH_BYTES = 32;

const strictUtf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/**
 * Decodes UTF-8 strictly. A byte order mark is kept, so that signed text is seen exactly as it was signed.
 * @param what names the input in an error, such as "the checkpoint". All parsers in `proofs/` take this parameter.
 */
export function parseUtf8(bytes: Uint8Array, what: string): string {
  try {
    return strictUtf8.decode(bytes);
  } catch (cause) {
    throw malformed(`${what} is not valid UTF-8`, cause);
  }
}

const HEX_DIGITS = Array.from('0123456789abcdef', (digit) => digit.charCodeAt(0));
const HEX_PIECE_BYTES = 4096;

/** Makes the string in one step. One that grows digit by digit takes far more memory, and an audit keeps millions. */
export function toHex(bytes: Uint8Array): string {
  let hex = '';
  for (let start = 0; start < bytes.length; start += HEX_PIECE_BYTES) {
    const codes = new Array<number>(2 * Math.min(HEX_PIECE_BYTES, bytes.length - start));
    for (let at = 0; at < codes.length; at += 2) {
      const byte = bytes[start + at / 2]!;
      codes[at] = HEX_DIGITS[byte >> 4]!;
      codes[at + 1] = HEX_DIGITS[byte & 15]!;
    }
    hex += String.fromCharCode(...codes);
  }
  return hex;
}

export function toBase64(bytes: Uint8Array): string {
  return base64.encode(bytes);
}

export function parseBase64(text: string, what: string): Uint8Array {
  try {
    return base64.decode(text);
  } catch (cause) {
    throw malformed(`${what} is not standard, padded base64`, cause);
  }
}

export function parseHash(text: string, what: string): Uint8Array {
  const hash = parseBase64(text, what);
  if (hash.length !== HASH_BYTES) throw malformed(`${what} is ${hash.length} bytes long, not ${HASH_BYTES}`);
  return hash;
}

/** Whether the value is a whole number from 0 to 2^53-1. */
export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

export function parseDecimal(text: string, what: string): number {
  if (!/^(0|[1-9][0-9]*)$/.test(text)) throw malformed(`${what} is not a whole number without leading zeros`);
  const value = Number(text);
  if (!isCount(value)) throw malformed(`${what} is above 2^53-1`);
  return value;
}

/** Encodes a number as eight bytes, big-endian. */
export function uint64(value: number | bigint): Uint8Array {
  const bytes = new Uint8Array(8);
  if (typeof value === 'bigint') new DataView(bytes.buffer).setBigUint64(0, value);
  else for (let offset = 7, rest = value; rest > 0; rest = Math.floor(rest / 256)) bytes[offset--] = rest % 256;
  return bytes;
}

/** Returns the value of a `keyword value` line. @throws `malformed` if the line is absent or has another keyword. */
export function valueAfter(keyword: string, line: string | undefined, what: string): string {
  if (!line?.startsWith(`${keyword} `)) throw malformed(`${what} lacks its "${keyword}" line`);
  return line.slice(keyword.length + 1);
}
