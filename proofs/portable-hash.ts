import * as noble from '@noble/hashes/sha2.js';
import { shake256 as nobleShake256 } from '@noble/hashes/sha3.js';
import { concatBytes, utf8ToBytes } from '@noble/hashes/utils.js';

// What `#hash` resolves to outside Node. Text is hashed as UTF-8.

export function sha256(data: Uint8Array | string): Uint8Array {
  return noble.sha256(typeof data === 'string' ? utf8ToBytes(data) : data);
}

export function sha256OfParts(...parts: readonly Uint8Array[]): Uint8Array {
  return noble.sha256(concatBytes(...parts));
}

export function sha512(data: Uint8Array | string): Uint8Array {
  return noble.sha512(typeof data === 'string' ? utf8ToBytes(data) : data);
}

/** SHA-512 as a string with one character for each byte. It exists because that form is faster on Node. */
export function sha512Latin1(data: Uint8Array): string {
  return String.fromCharCode(...noble.sha512(data));
}

export function sha256Stream(): { update(bytes: Uint8Array): unknown; digest(): Uint8Array } {
  return noble.sha256.create();
}

export function shake256(data: Uint8Array, outputLength: number): Uint8Array {
  return nobleShake256(data, { dkLen: outputLength });
}
