import { hash } from 'node:crypto';

// What `#hash` resolves to on Node. A test holds it equal to proofs/portable-hash.ts.

export function sha256(data: Uint8Array | string): Uint8Array {
  return hash('sha256', data, 'buffer');
}

export function sha512(data: Uint8Array | string): Uint8Array {
  return hash('sha512', data, 'buffer');
}

/** One character for each byte of the digest, which costs less than a Buffer. */
export function sha512Latin1(data: Uint8Array): string {
  return hash('sha512', data, 'binary');
}
