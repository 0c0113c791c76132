import { createHash, hash } from 'node:crypto';

// What `#hash` resolves to on Node. A test checks that it agrees with proofs/portable-hash.ts.

const scratch = new Uint8Array(1024);
const scratchViews: Uint8Array[] = [];

/** Takes the digest as a string and copies it into a small array, at a quarter of the cost of a new Buffer. */
export function sha256(data: Uint8Array | string): Uint8Array {
  const text = hash('sha256', data, 'binary');
  const digest = new Uint8Array(32);
  for (let offset = 0; offset < digest.length; offset++) digest[offset] = text.charCodeAt(offset);
  return digest;
}

/** Hashes the parts as if concatenated. Short inputs are joined in a reused buffer, to save an allocation. */
export function sha256OfParts(...parts: readonly Uint8Array[]): Uint8Array {
  let length = 0;
  for (const part of parts) {
    if (length + part.length > scratch.length) return sha256(Buffer.concat(parts));
    scratch.set(part, length);
    length += part.length;
  }
  return sha256((scratchViews[length] ??= scratch.subarray(0, length)));
}

export function sha512(data: Uint8Array | string): Uint8Array {
  return hash('sha512', data, 'buffer');
}

/** SHA-512 as a string with one character for each byte, which costs less than a Buffer. */
export function sha512Latin1(data: Uint8Array): string {
  return hash('sha512', data, 'binary');
}

export function sha256Stream(): { update(bytes: Uint8Array): unknown; digest(): Uint8Array } {
  return createHash('sha256');
}

export function shake256(data: Uint8Array, outputLength: number): Uint8Array {
  return new Uint8Array(createHash('shake256', { outputLength }).update(data).digest());
}
