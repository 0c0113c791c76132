import { hash } from 'node:crypto';
import { leafHash } from '../../proofs/merkle/hash.js';
import { toByteString } from '../store/keys.js';

// A batch holds thousands of hashes, and the garbage collector copies each of them twice. A byte array is three objects
// and a string is one, so the write path keeps hashes and tags as byte strings, with one character for each byte.

const SHORT_LEAF_BYTES = 1023;
/** A reusable buffer for hashing short leaves. Its first byte stays 0, which is the leaf prefix. */
const scratch = new Uint8Array(1 + SHORT_LEAF_BYTES);
const scratchViews: Uint8Array[] = [];

/** Computes `leafHash`, as a byte string. */
export function leafHashString(leaf: Uint8Array): string {
  if (leaf.length > SHORT_LEAF_BYTES) return toByteString(leafHash(leaf));
  scratch.set(leaf, 1);
  return sha256String((scratchViews[leaf.length] ??= scratch.subarray(0, 1 + leaf.length)));
}

export function sha256String(bytes: Uint8Array): string {
  return hash('sha256', bytes, 'binary');
}
