import { randomBytes } from 'node:crypto';
import { SALT_BYTES } from '../../../proofs/hosted/content.js';

let pool = Buffer.of();
let used = 0;

/**
 * Returns random bytes for one salt or nonce. They come from a pool, because one system call for each would cost as
 * much as hashing the record.
 */
export function randomBits(): Buffer {
  if (used === pool.length) {
    pool = randomBytes(256 * SALT_BYTES);
    used = 0;
  }
  used += SALT_BYTES;
  return pool.subarray(used - SALT_BYTES, used);
}
