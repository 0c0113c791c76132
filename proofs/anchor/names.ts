import { sha256 } from '#hash';
import { utf8ToBytes } from '../encoding.js';
import { AnchorlogError } from '../errors.js';

/** How many bytes at the start of a tag identify the tenant. */
export const TENANT_TAG_BYTES = 16;

export const TENANT_RULE = 'a tenant is 1 to 63 of a-z, 0-9, ".", "_" and "-", and starts with a letter or a digit';
export const CHAIN_RULE = 'a chain name is 1 to 256 bytes of UTF-8 with no control character, and not "." or ".."';
export const PROFILE_RULE = 'a profile name is 1 to 32 of a-z, 0-9, "." and "-"';

export function isTenant(name: unknown): name is string {
  return typeof name === 'string' && /^[a-z0-9][a-z0-9._-]{0,62}$/.test(name);
}

export function isChainName(name: unknown): name is string {
  if (typeof name !== 'string' || name === '.' || name === '..') return false;
  // A UTF-16 unit takes at most three bytes of UTF-8, so a name of up to 85 units need not be encoded to be measured.
  // eslint-disable-next-line no-control-regex -- control characters are what this looks for
  return /^[^\x00-\x1f\x7f\p{Cs}]{1,256}$/u.test(name) && (name.length <= 85 || utf8ToBytes(name).length <= 256);
}

export function isProfileName(name: unknown): name is string {
  return typeof name === 'string' && /^[a-z0-9.-]{1,32}$/.test(name);
}

/** The first half of all of a tenant's tags. @throws `bad-argument` */
export function tenantTag(tenant: string): Uint8Array {
  if (!isTenant(tenant)) throw new AnchorlogError('bad-argument', TENANT_RULE);
  return sha256(`anchorlog/tenant/v1\n${tenant}`).slice(0, TENANT_TAG_BYTES);
}

/** The 32 bytes by which the log and its witnesses know a chain. @throws `bad-argument` */
export function chainTag(tenant: string, chain: string): Uint8Array {
  return chainTagger(tenant)(chain);
}

/** `chainTag`, for many chains of one tenant. */
export function chainTagger(tenant: string): (chain: string) => Uint8Array {
  const half = tenantTag(tenant);
  return (chain) => {
    if (!isChainName(chain)) throw new AnchorlogError('bad-argument', CHAIN_RULE);
    const tag = sha256(`anchorlog/chain/v1\n${tenant}/${chain}`).copyWithin(TENANT_TAG_BYTES, 0);
    tag.set(half);
    return tag;
  };
}
