import { sha256OfParts } from '#hash';
import { concatBytes, equalBytes, HASH_BYTES, isCount, uint64, utf8ToBytes } from '../encoding.js';
import { malformed } from '../errors.js';
import { isProfileName } from './names.js';

const RESERVED_PREFIX = concatBytes(Uint8Array.of(0xff), utf8ToBytes('anchor'));
export const ANCHOR_PREFIX = concatBytes(RESERVED_PREFIX, Uint8Array.of(1));
const COMMITMENT_PREFIX = utf8ToBytes('anchorlog/head/v1\n');

// An anchor's CBOR has one shape, so it is written and read in place. A test holds that equal to cbor-x.
export const [INTEGER, BYTES, TEXT, ARRAY] = [0x00, 0x40, 0x60, 0x80];
/** A head holds a number below this itself. From here on it says how many bytes follow: 1, 2, 4 or 8. */
export const ONE_BYTE = 24;
export const HASH_FIELD_BYTES = 2 + HASH_BYTES;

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
  return sha256OfParts(COMMITMENT_PREFIX, tag, uint64(length), head);
}

/** How many bytes follow the head of the shortest form of a number. */
export function widthOf(value: number): number {
  return value < ONE_BYTE ? 0 : value < 2 ** 8 ? 1 : value < 2 ** 16 ? 2 : value < 2 ** 32 ? 4 : 8;
}

function startsWith(bytes: Uint8Array, prefix: Uint8Array): boolean {
  for (let offset = 0; offset < prefix.length; offset++) if (bytes[offset] !== prefix[offset]) return false;
  return true;
}

/** Whether the leaf claims to be an anchor of this or a later version, which a public entry must not. */
export function isReservedLeaf(leaf: Uint8Array): boolean {
  return startsWith(leaf, RESERVED_PREFIX);
}

/** An anchor whose hashes stay in its leaf until they are asked for. They are getters, which a spread would lose. */
class AnchorView implements Anchor {
  readonly profile: string;
  readonly length: number;
  readonly #leaf: Uint8Array;
  #offset = ANCHOR_PREFIX.length;

  constructor(leaf: Uint8Array) {
    this.#leaf = leaf;
    if (this.#head(ARRAY) !== 5) refuse();
    this.#skipHash();
    let profile = '';
    for (let left = this.#head(TEXT); left > 0; left--) profile += String.fromCharCode(this.#byte());
    this.profile = profile;
    this.length = this.#head(INTEGER);
    this.#skipHash();
    this.#skipHash();
    if (this.#offset !== leaf.length || this.length === 0 || !isProfileName(profile)) refuse();
  }

  get tag(): Uint8Array {
    return this.#hashBefore(ANCHOR_PREFIX.length + 1 + HASH_FIELD_BYTES);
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

  #byte(): number {
    return this.#leaf[this.#offset++] ?? refuse();
  }

  #head(type: number): number {
    const first = this.#byte() - type;
    if (first < 0 || first > ONE_BYTE + 3) refuse();
    if (first < ONE_BYTE) return first;
    const width = 1 << (first - ONE_BYTE);
    let value = 0;
    for (let place = 0; place < width; place++) value = value * 256 + this.#byte();
    return isCount(value) && widthOf(value) === width ? value : refuse();
  }

  #skipHash(): void {
    if (this.#head(BYTES) !== HASH_BYTES) refuse();
    this.#offset += HASH_BYTES;
  }
}

function refuse(): never {
  throw malformed('the leaf starts like an anchor and is not a well-formed one');
}

/** `decodeAnchor` without the copies, for a server, which reads so many. It holds on to the leaf. */
export function viewAnchor(leaf: Uint8Array): Anchor | undefined {
  return startsWith(leaf, ANCHOR_PREFIX) ? new AnchorView(leaf) : undefined;
}

/**
 * @returns undefined for an opaque leaf.
 * @throws `malformed` if the leaf starts like an anchor and is not the one encoding of one.
 */
export function decodeAnchor(leaf: Uint8Array): Anchor | undefined {
  const view = viewAnchor(leaf);
  if (!view) return undefined;
  const [tag, commitment, previous] = [view.tag, view.commitment, view.previous].map((hash) => new Uint8Array(hash));
  return { tag: tag!, profile: view.profile, length: view.length, commitment: commitment!, previous: previous! };
}

/** A malformed anchor is no chain's: no client would have taken a receipt for it. */
export function isAnchorOf(tag: Uint8Array, leaf: Uint8Array): boolean {
  try {
    const anchor = viewAnchor(leaf);
    return anchor !== undefined && equalBytes(anchor.tag, tag);
  } catch {
    return false;
  }
}

/** Which of the three anchor rules `next` breaks, if any, as the anchor after `latest` in its chain. */
export function brokenRule(latest: HashedAnchor | undefined, next: Anchor): string | undefined {
  if (latest && next.length <= latest.anchor.length) return 'its length does not rise';
  if (latest && next.profile !== latest.anchor.profile) return 'its profile differs from that of the anchor before it';
  if (!equalBytes(next.previous, latest?.hash ?? NO_PREVIOUS)) return 'it does not link to the anchor before it';
  return undefined;
}
