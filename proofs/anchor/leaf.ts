import { sha256 } from '#hash';
import { cborInteger, decodeCbor, encodeCbor } from '../cbor.js';
import { concatBytes, equalBytes, HASH_BYTES, isCount, uint64, utf8ToBytes } from '../encoding.js';
import { malformed } from '../errors.js';
import { isProfileName } from './names.js';

const RESERVED_PREFIX = concatBytes(Uint8Array.of(0xff), utf8ToBytes('anchor'));
const ANCHOR_PREFIX = concatBytes(RESERVED_PREFIX, Uint8Array.of(1));
const COMMITMENT_PREFIX = utf8ToBytes('anchorlog/head/v1\n');
/** The prefix, an array header, three hashes, the longest profile and the widest length. */
const MAX_ANCHOR_BYTES = 8 + 1 + 3 * 34 + 34 + 9;

/** What `previous` holds in a chain's first anchor. */
export const NO_PREVIOUS: Uint8Array = new Uint8Array(HASH_BYTES);

export interface Anchor {
  tag: Uint8Array;
  profile: string;
  /** How many records the chain had. */
  length: number;
  commitment: Uint8Array;
  /** The leaf hash of the same chain's anchor before this one. */
  previous: Uint8Array;
}

export interface HashedAnchor {
  anchor: Anchor;
  /** The leaf hash. */
  hash: Uint8Array;
}

export function commitToHead(tag: Uint8Array, length: number, head: Uint8Array): Uint8Array {
  return sha256(concatBytes(COMMITMENT_PREFIX, tag, uint64(length), head));
}

export function encodeAnchor({ tag, profile, length, commitment, previous }: Anchor): Uint8Array {
  return concatBytes(ANCHOR_PREFIX, encodeCbor([tag, profile, cborInteger(length), commitment, previous]));
}

function startsWith(bytes: Uint8Array, prefix: Uint8Array): boolean {
  return prefix.every((byte, index) => bytes[index] === byte);
}

/** Whether the leaf claims to be an anchor of this or a later version, which a public entry must not. */
export function isReservedLeaf(leaf: Uint8Array): boolean {
  return startsWith(leaf, RESERVED_PREFIX);
}

function isHash(value: unknown): value is Uint8Array {
  return value instanceof Uint8Array && value.length === HASH_BYTES;
}

/**
 * @returns undefined for an opaque leaf.
 * @throws `malformed` if the leaf starts like an anchor and is not the one encoding of one.
 */
export function decodeAnchor(leaf: Uint8Array): Anchor | undefined {
  if (!startsWith(leaf, ANCHOR_PREFIX)) return undefined;
  const fields = leaf.length <= MAX_ANCHOR_BYTES ? decodeCbor(leaf.subarray(ANCHOR_PREFIX.length)) : undefined;
  const [tag, profile, count, commitment, previous] = Array.isArray(fields) ? (fields as unknown[]) : [];
  const length = typeof count === 'bigint' ? Number(count) : count;
  if (isHash(tag) && isProfileName(profile) && isCount(length) && isHash(commitment) && isHash(previous)) {
    const anchor = { tag, profile, length, commitment, previous };
    if (length > 0 && equalBytes(encodeAnchor(anchor), leaf)) return anchor;
  }
  throw malformed('the leaf starts like an anchor and is not a well-formed one');
}

/** Which of the three anchor rules `next` breaks, if any, as the anchor after `latest` in its chain. */
export function brokenRule(latest: HashedAnchor | undefined, next: Anchor): string | undefined {
  if (latest && next.length <= latest.anchor.length) return 'its length does not rise';
  if (latest && next.profile !== latest.anchor.profile) return 'its profile differs from that of the anchor before it';
  if (!equalBytes(next.previous, latest?.hash ?? NO_PREVIOUS)) return 'it does not link to the anchor before it';
  return undefined;
}
