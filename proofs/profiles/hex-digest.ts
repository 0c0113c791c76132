import { utf8ToBytes } from '../encoding.js';

// Checks digests in the hex form that records hold. It uses lookup tables, because a branch on each digit of a random
// number is often mispredicted.

const DIGITS = utf8ToBytes('0123456789abcdef');
const IS_DIGIT = Uint8Array.from({ length: 128 }, (_, code) => Number(DIGITS.includes(code)));

function isLowercaseHex(text: string): boolean {
  for (let index = 0; index < text.length; index++) if (IS_DIGIT[text.charCodeAt(index)] !== 1) return false;
  return true;
}

export function digestProblem(field: string, value: unknown, digits: number): string | undefined {
  const fits = typeof value === 'string' && value.length === digits;
  if (fits && isLowercaseHex(value)) return undefined;
  if (fits && /^[0-9a-f]*$/i.test(value)) return `"${field}" is in uppercase hex, and must be in lowercase`;
  return `"${field}" is not ${digits} hex digits`;
}

/** Whether the text is the digest in lowercase hex. Takes the same time wherever the first difference is. */
export function isHexOf(text: unknown, digest: Uint8Array): boolean {
  if (typeof text !== 'string' || text.length !== 2 * digest.length) return false;
  let difference = 0;
  for (let index = 0; index < digest.length; index++) {
    difference |= text.charCodeAt(2 * index) ^ DIGITS[digest[index]! >> 4]!;
    difference |= text.charCodeAt(2 * index + 1) ^ DIGITS[digest[index]! & 15]!;
  }
  return difference === 0;
}
