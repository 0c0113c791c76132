// This folder has the formats that anchorlog adds to a transparency log (docs/reference/formats.md). An anchor is a
// leaf that commits to a chain's head and links to the chain's previous anchor; start with it here. Statuses, rosters
// and timelines are what servers sign about anchors, and statement.ts has the layout that they share.
// These bytes are hashed, signed and kept for good, so an encoding must never change, and an anchor has exactly one.

import { sha256OfParts } from '#hash';
import { concatBytes, equalBytes, HASH_BYTES, isCount, uint64, utf8ToBytes } from '../encoding.js';
import { malformed } from '../errors.js';
import { isProfileName } from './names.js';

const RESERVED_PREFIX = concatBytes(Uint8Array.of(0xff), utf8ToBytes('anchor'));
export const ANCHOR_PREFIX = concatBytes(RESERVED_PREFIX, Uint8Array.of(1));
export const COMMITMENT_PREFIX = utf8ToBytes('anchorlog/head/v1\n');

// An anchor's CBOR has one fixed shape, so it is read here and written in write/anchor.ts without a CBOR library. A
// test compares the result with cbor-x. These are the major types, as the top three bits of an item's first byte.
export const [CBOR_INTEGER, CBOR_BYTES, CBOR_TEXT, CBOR_ARRAY] = [0x00, 0x40, 0x60, 0x80];
/** In CBOR, an argument below 24 fits in the item's first byte. 24 to 27 mean that 1, 2, 4 or 8 bytes follow. */
export const CBOR_ONE_BYTE_ARGUMENT = 24;
/** The size of a hash as a CBOR byte string. */
export const HASH_FIELD_BYTES = 2 + HASH_BYTES;
/** The tag is the first field. The last two are the commitment and the link. */
export const TAG_END = ANCHOR_PREFIX.length + 1 + HASH_FIELD_BYTES;

/** What `previous` holds in a chain's first anchor. */
export const NO_PREVIOUS: Uint8Array = new Uint8Array(HASH_BYTES);

export interface Anchor {
  tag: Uint8Array;
  profile: string;
  /** How many records the chain had. */
  length: number;
  /** The hash that binds the tag and the length to the chain's head. See `commitToHead`. */
  commitment: Uint8Array;
  /** The leaf hash of the same chain's anchor before this one. */
  previous: Uint8Array;
}

export interface HashedAnchor {
  anchor: Anchor;
  /** The leaf hash. */
  hash: Uint8Array;
}

/** An anchor's commitment. The log holds this hash in place of the chain's head. */
export function commitToHead(tag: Uint8Array, length: number, head: Uint8Array): Uint8Array {
  return sha256OfParts(COMMITMENT_PREFIX, tag, uint64(length), head);
}

/** How many bytes follow a CBOR item's first byte in the shortest encoding of this argument. */
export function cborArgumentBytes(value: number): number {
  return value < CBOR_ONE_BYTE_ARGUMENT ? 0 : value < 2 ** 8 ? 1 : value < 2 ** 16 ? 2 : value < 2 ** 32 ? 4 : 8;
}

function startsWith(bytes: Uint8Array, prefix: Uint8Array): boolean {
  for (let offset = 0; offset < prefix.length; offset++) if (bytes[offset] !== prefix[offset]) return false;
  return true;
}

/** Whether the leaf claims to be an anchor of this or a later version, which a public entry must not. */
export function isReservedLeaf(leaf: Uint8Array): boolean {
  return startsWith(leaf, RESERVED_PREFIX);
}

/**
 * An anchor that is parsed in place: its hashes are views into the leaf. They are getters, so spreading an `AnchorView`
 * loses them.
 */
class AnchorView implements Anchor {
  readonly profile: string;
  readonly length: number;
  readonly #leaf: Uint8Array;
  #offset = ANCHOR_PREFIX.length;

  constructor(leaf: Uint8Array) {
    this.#leaf = leaf;
    if (this.#readArgument(CBOR_ARRAY) !== 5) throwMalformed();
    this.#skipHash();
    let profile = '';
    for (let left = this.#readArgument(CBOR_TEXT); left > 0; left--) profile += String.fromCharCode(this.#readByte());
    this.profile = profile;
    this.length = this.#readArgument(CBOR_INTEGER);
    this.#skipHash();
    this.#skipHash();
    if (this.#offset !== leaf.length || this.length === 0 || !isProfileName(profile)) throwMalformed();
  }

  get tag(): Uint8Array {
    return this.#hashBefore(TAG_END);
  }

  get commitment(): Uint8Array {
    return this.#hashBefore(this.#leaf.length - HASH_FIELD_BYTES);
  }

  get previous(): Uint8Array {
    return this.#hashBefore(this.#leaf.length);
  }

  #hashBefore(end: number): Uint8Array {
    return this.#leaf.subarray(end - HASH_BYTES, end);
  }

  #readByte(): number {
    return this.#leaf[this.#offset++] ?? throwMalformed();
  }

  /**
   * Reads the start of a CBOR item of this major type, and returns its argument, which must be in its shortest form.
   */
  #readArgument(type: number): number {
    const first = this.#readByte() - type;
    if (first < 0 || first > CBOR_ONE_BYTE_ARGUMENT + 3) throwMalformed();
    if (first < CBOR_ONE_BYTE_ARGUMENT) return first;
    const width = 1 << (first - CBOR_ONE_BYTE_ARGUMENT);
    let value = 0;
    for (let place = 0; place < width; place++) value = value * 256 + this.#readByte();
    return isCount(value) && cborArgumentBytes(value) === width ? value : throwMalformed();
  }

  #skipHash(): void {
    if (this.#readArgument(CBOR_BYTES) !== HASH_BYTES) throwMalformed();
    this.#offset += HASH_BYTES;
  }
}

function throwMalformed(): never {
  throw malformed('the leaf starts like an anchor and is not a well-formed one');
}

/** Like `decodeAnchor`, but copies nothing, for a server that reads many anchors. The result keeps the leaf alive. */
export function viewAnchor(leaf: Uint8Array): Anchor | undefined {
  return startsWith(leaf, ANCHOR_PREFIX) ? new AnchorView(leaf) : undefined;
}

/**
 * Decodes an anchor from a leaf.
 * @returns undefined for a leaf that is not an anchor.
 * @throws `malformed` if the leaf starts like an anchor but is not the canonical encoding of one.
 */
export function decodeAnchor(leaf: Uint8Array): Anchor | undefined {
  const view = viewAnchor(leaf);
  if (!view) return undefined;
  const [tag, commitment, previous] = [view.tag, view.commitment, view.previous].map((hash) => new Uint8Array(hash));
  return { tag: tag!, profile: view.profile, length: view.length, commitment: commitment!, previous: previous! };
}

/**
 * Whether the leaf is a well-formed anchor of this chain. A malformed anchor belongs to no chain, since no client would
 * have accepted a receipt for it.
 */
export function isAnchorOf(tag: Uint8Array, leaf: Uint8Array): boolean {
  try {
    const anchor = viewAnchor(leaf);
    return anchor !== undefined && equalBytes(anchor.tag, tag);
  } catch {
    return false;
  }
}

/** Checks the three anchor rules for `next` as the successor of `latest`. Describes the rule that it breaks, if any. */
export function findBrokenRule(
  latest: { anchor: Pick<Anchor, 'length' | 'profile'>; hash: Uint8Array } | undefined,
  next: Anchor,
): string | undefined {
  if (latest && next.length <= latest.anchor.length) return 'its length does not rise';
  if (latest && next.profile !== latest.anchor.profile) return 'its profile differs from that of the anchor before it';
  if (!equalBytes(next.previous, latest?.hash ?? NO_PREVIOUS)) return 'it does not link to the anchor before it';
  return undefined;
}
