import { randomBytes } from 'node:crypto';
import { SALT_BYTES } from '../../../proofs/hosted/content.js';

let pool = Buffer.of();
let used = 0;

/** A salt or a nonce. One call to the system for each would cost as much as the record's hash. */
export function randomBits(): Buffer {
  if (used === pool.length) [pool, used] = [randomBytes(256 * SALT_BYTES), 0];
  return pool.subarray(used, (used += SALT_BYTES));
}
