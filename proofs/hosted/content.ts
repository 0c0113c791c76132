import { sha256 } from '#hash';
import { concatBytes, toHex } from '../encoding.js';

export const SALT_BYTES = 16;

export const PLACEHOLDER_PREFIX = 'salted-sha256:';

/** The salted hash that a record holds in place of its content, in hex. */
export function contentHash(salt: Uint8Array, content: Uint8Array): string {
  return toHex(sha256(concatBytes(salt, content)));
}

/** The text that replaces a protected field in an `aat-ref-1` record. `content` is the value in its RFC 8785 form. */
export function placeholderOf(salt: Uint8Array, content: Uint8Array): string {
  return PLACEHOLDER_PREFIX + contentHash(salt, content);
}

export function isPlaceholder(value: unknown): value is string {
  return typeof value === 'string' && new RegExp(`^${PLACEHOLDER_PREFIX}[0-9a-f]{64}$`).test(value);
}
