import { sha256OfParts } from '#hash';
import { concatBytes, equalBytes, HASH_BYTES, isCount, uint64, utf8ToBytes } from '../encoding.js';
import { malformed } from '../errors.js';
import { isProfileName } from './names.js';

const RESERVED_PREFIX = concatBytes(Uint8Array.of(0xff), utf8ToBytes('anchor'));
const ANCHOR_PREFIX = concatBytes(RESERVED_PREFIX, Uint8Array.of(1));
const COMMITMENT_PREFIX = utf8ToBytes('anchorlog/head/v1\n');

// An anchor's CBOR has one shape, so it is written and read in place. A test holds that equal to cbor-x.
const [INTEGER, BYTES, TEXT, ARRAY] = [0x00, 0x40, 0x60, 0x80];
/** A head holds a number below this itself. From here on it says how many bytes follow: 1, 2, 4 or 8. */
const ONE_BYTE = 24;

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
function widthOf(value: number): number {
  return value < ONE_BYTE ? 0 : value < 2 ** 8 ? 1 : value < 2 ** 16 ? 2 : value < 2 ** 32 ? 4 : 8;
}

/** @param allocate for a server, which makes so many that it takes them from a pool. */
export function encodeAnchor(
  { tag, profile, length, commitment, previous }: Anchor,
  allocate = (size: number): Uint8Array => new Uint8Array(size),
): Uint8Array {
  const fixed = ANCHOR_PREFIX.length + 3 + 3 * (2 + HASH_BYTES);
  const leaf = allocate(fixed + widthOf(profile.length) + profile.length + widthOf(length));
  let offset = ANCHOR_PREFIX.length;
  const head = (type: number, value: number): void => {
    const width = widthOf(value);
    leaf[offset++] = type + (width === 0 ? value : ONE_BYTE + 31 - Math.clz32(width));
    for (let place = width - 1; place >= 0; place--, value = Math.floor(value / 256))
      leaf[offset + place] = value % 256;
    offset += width;
  };
  const hash = (value: Uint8Array): void => {
    head(BYTES, HASH_BYTES);
    leaf.set(value, offset);
    offset += HASH_BYTES;
  };

  leaf.set(ANCHOR_PREFIX);
  head(ARRAY, 5);
  hash(tag);
  head(TEXT, profile.length);
  for (let place = 0; place < profile.length; place++) leaf[offset++] = profile.charCodeAt(place);
  head(INTEGER, length);
  hash(commitment);
  hash(previous);
  return leaf;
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
 * @returns undefined for an opaque leaf.
 * @throws `malformed` if the leaf starts like an anchor and is not the one encoding of one.
 */
export function decodeAnchor(leaf: Uint8Array): Anchor | undefined {
  if (!startsWith(leaf, ANCHOR_PREFIX)) return undefined;
  let offset = ANCHOR_PREFIX.length;
  const refuse = (): never => {
    throw malformed('the leaf starts like an anchor and is not a well-formed one');
  };
  const byte = (): number => leaf[offset++] ?? refuse();
  const head = (type: number): number => {
    const first = byte() - type;
    if (first < 0 || first > ONE_BYTE + 3) refuse();
    if (first < ONE_BYTE) return first;
    const width = 1 << (first - ONE_BYTE);
    let value = 0;
    for (let place = 0; place < width; place++) value = value * 256 + byte();
    return isCount(value) && widthOf(value) === width ? value : refuse();
  };
  const hash = (): Uint8Array => {
    if (head(BYTES) !== HASH_BYTES) refuse();
    const value = new Uint8Array(HASH_BYTES);
    for (let place = 0; place < HASH_BYTES; place++) value[place] = byte();
    return value;
  };
  const text = (): string => {
    let value = '';
    for (let left = head(TEXT); left > 0; left--) value += String.fromCharCode(byte());
    return value;
  };

  if (head(ARRAY) !== 5) refuse();
  const anchor = { tag: hash(), profile: text(), length: head(INTEGER), commitment: hash(), previous: hash() };
  return offset === leaf.length && anchor.length > 0 && isProfileName(anchor.profile) ? anchor : refuse();
}

/** Which of the three anchor rules `next` breaks, if any, as the anchor after `latest` in its chain. */
export function brokenRule(latest: HashedAnchor | undefined, next: Anchor): string | undefined {
  if (latest && next.length <= latest.anchor.length) return 'its length does not rise';
  if (latest && next.profile !== latest.anchor.profile) return 'its profile differs from that of the anchor before it';
  if (!equalBytes(next.previous, latest?.hash ?? NO_PREVIOUS)) return 'it does not link to the anchor before it';
  return undefined;
}
