import { sha256 } from '#hash';
import { concatBytes, HASH_BYTES, parseDecimal, parseHash } from '../encoding.js';
import type { Checkpoint } from '../tlog/checkpoint.js';
import { TENANT_TAG_BYTES } from './names.js';
import { parseAsOf, parseHexValue, parseStatement, type Query } from './statement.js';

export const ROSTER = {
  header: 'anchorlog/roster/v1',
  what: 'the roster',
  keywords: ['tenant', 'chains', 'digest', 'asof'],
} as const;

export const EMPTY_ROSTER_DIGEST: Uint8Array = new Uint8Array(HASH_BYTES);

/** A server's statement of which chains a tenant has in a tree. */
export interface Roster extends Checkpoint, Query {
  /** The first half of the tenant's tags. */
  tenant: Uint8Array;
  chains: number;
  /** A running hash of the chains' tags, in the order of their first anchors. See `nextRosterDigest`. */
  digest: Uint8Array;
  time: number;
}

export function nextRosterDigest(digest: Uint8Array, tag: Uint8Array): Uint8Array {
  return sha256(concatBytes(digest, tag));
}

/** Reads the text of a roster note. @throws `malformed` */
export function parseRoster(text: string): Roster {
  const { statement, values } = parseStatement(ROSTER, text);
  return {
    ...statement,
    tenant: parseHexValue(values.tenant, TENANT_TAG_BYTES, 'the tenant in the roster'),
    chains: parseDecimal(values.chains, '"chains" in the roster'),
    digest: parseHash(values.digest, '"digest" in the roster'),
    asOf: parseAsOf(values.asof, 'the roster'),
  };
}
