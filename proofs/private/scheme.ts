import { sha256OfParts } from '#hash';
import { hexToBytes, toHex, utf8ToBytes } from '../encoding.js';
import { wrongCall } from '../errors.js';

const KEY_PREFIX = 'alogkey1_';
const KEY_ID_PREFIX = utf8ToBytes('anchorlog/key-id/v1\n');
const PRIVATE_PROFILE = /^p1\.([0-9a-f]{8})([0-9a-f]{6})\.(.+)$/;

/** What an anchor's `profile` says. */
export interface Scheme {
  /** The profile of the records. */
  profile: string;
  /** Only for a private chain: the ID of its tenant key. */
  keyId?: string;
  /** Only for a private chain: the `hintOf` its first leaf. It helps to find the chain's file, and decides nothing. */
  hint?: string;
}

export function parseScheme(anchored: string): Scheme {
  const [, keyId, hint, profile = anchored] = PRIVATE_PROFILE.exec(anchored) ?? [];
  return { profile, keyId, hint };
}

/** The `profile` for the anchors of a new private chain. */
export function privateProfile(profile: string, key: Uint8Array, firstLeaf: Uint8Array): string {
  return `p1.${keyIdOf(key)}${hintOf(firstLeaf)}.${profile}`;
}

export function hintOf(firstLeaf: Uint8Array): string {
  return toHex(firstLeaf.subarray(0, 3));
}

export function keyIdOf(key: Uint8Array): string {
  return toHex(sha256OfParts(KEY_ID_PREFIX, key).subarray(0, 4));
}

/** The prefix tells a tenant key from a token, for people and for secret scanners. */
export function formatTenantKey(key: Uint8Array): string {
  return KEY_PREFIX + toHex(key);
}

/** @throws `bad-argument`, with a message that does not quote the text. */
export function parseTenantKey(text: string): Uint8Array {
  const hex = new RegExp(`^${KEY_PREFIX}([0-9a-f]{64})$`).exec(
    typeof text === 'string' ? text.trim().toLowerCase() : '',
  )?.[1];
  if (hex) return hexToBytes(hex);
  throw wrongCall(`a tenant key is "${KEY_PREFIX}" and 64 hex digits, as "anchorlog tenant-key" prints it`);
}

/** A tenant key, or a function that fetches it. The function is called only if a chain is private, and at most once. */
export type TenantKeyOption = string | (() => Promise<string | undefined>);

export type KeyFinder = () => Promise<Uint8Array | undefined>;

/** @throws `bad-argument` */
export function keyFinder(option: TenantKeyOption | undefined): KeyFinder {
  const parse = (text: string | undefined): Uint8Array | undefined =>
    text === undefined ? undefined : parseTenantKey(text);
  let found = typeof option === 'function' ? undefined : Promise.resolve(parse(option));
  return () => (found ??= (option as Exclude<TenantKeyOption, string>)().then(parse));
}
