import { hash } from 'node:crypto';
import { leafHash } from '../../proofs/merkle/hash.js';
import { asText } from '../store/keys.js';

// A batch holds thousands of hashes, and the garbage collector copies each of them twice. A byte array is three objects
// and a string is one, so the write path keeps hashes and tags as byte strings, with one character for each byte.

const SHORT_LEAF_BYTES = 1023;
/** A reusable buffer for hashing short leaves. Its first byte stays 0, which is the leaf prefix. */
const scratch = new Uint8Array(1 + SHORT_LEAF_BYTES);
const scratchViews: Uint8Array[] = [];

/** Computes `leafHash`, as a byte string. */
export function leafHashText(leaf: Uint8Array): string {
  if (leaf.length > SHORT_LEAF_BYTES) return asText(leafHash(leaf));
  scratch.set(leaf, 1);
  return hashText((scratchViews[leaf.length] ??= scratch.subarray(0, 1 + leaf.length)));
}

export function hashText(bytes: Uint8Array): string {
  return hash('sha256', bytes, 'binary');
}
