import { HASH_BYTES, parseDecimal, parseHash } from '../encoding.js';
import type { Checkpoint } from '../tlog/checkpoint.js';
import { parseAsOf, parseHexValue, parseStatement, type Query } from './statement.js';

export type { Query } from './statement.js';

export const STATUS = {
  header: 'anchorlog/status/v1',
  what: 'the status',
  keywords: ['tag', 'latest', 'first', 'last', 'asof'],
} as const;

/** A server's statement of which anchor is a chain's latest in a tree. Times are Unix seconds on its own clock. */
export interface Status extends Checkpoint, Query {
  tag: Uint8Array;
  /** The leaf hash of the latest anchor; absent if the chain has none. */
  latest?: Uint8Array;
  /** When the signer took the chain's first anchor, or 0. */
  first: number;
  /** When the signer took the latest anchor, or 0. */
  last: number;
  time: number;
}

/** Reads the text of a status note. @throws `malformed` */
export function parseStatus(text: string): Status {
  const { statement, values } = parseStatement(STATUS, text);
  return {
    ...statement,
    tag: parseHexValue(values.tag, HASH_BYTES, 'the tag in the status'),
    latest: values.latest === 'none' ? undefined : parseHash(values.latest, '"latest" in the status'),
    first: parseDecimal(values.first, '"first" in the status'),
    last: parseDecimal(values.last, '"last" in the status'),
    asOf: parseAsOf(values.asof, 'the status'),
  };
}
