import { hash } from 'node:crypto';
import { leafHash } from '../../proofs/merkle/hash.js';
import { asText } from '../store/keys.js';

// A batch holds thousands of hashes, and the garbage collector copies each one twice. An array of bytes is three
// objects where text is one, so the write path keeps bytes as text, with one character for each.

const SHORT_LEAF_BYTES = 1023;
/** Its first byte stays 0, which is a leaf's prefix. */
const scratch = new Uint8Array(1 + SHORT_LEAF_BYTES);
const scratchViews: Uint8Array[] = [];

/** `leafHash`, as text. */
export function leafHashText(leaf: Uint8Array): string {
  if (leaf.length > SHORT_LEAF_BYTES) return asText(leafHash(leaf));
  scratch.set(leaf, 1);
  return hashText((scratchViews[leaf.length] ??= scratch.subarray(0, 1 + leaf.length)));
}

export function hashText(bytes: Uint8Array): string {
  return hash('sha256', bytes, 'binary');
}
