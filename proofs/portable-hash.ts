import * as noble from '@noble/hashes/sha2.js';
import { utf8ToBytes } from '@noble/hashes/utils.js';

// What `#hash` resolves to outside Node. Text is hashed as UTF-8.

export function sha256(data: Uint8Array | string): Uint8Array {
  return noble.sha256(typeof data === 'string' ? utf8ToBytes(data) : data);
}

export function sha512(data: Uint8Array | string): Uint8Array {
  return noble.sha512(typeof data === 'string' ? utf8ToBytes(data) : data);
}

export function sha512Latin1(data: Uint8Array): string {
  return String.fromCharCode(...noble.sha512(data));
}
