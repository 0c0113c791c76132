import { HASH_BYTES, parseDecimal, parseHash } from '../encoding.js';
import type { Checkpoint } from '../tlog/checkpoint.js';
import { parseAsOf, parseHexValue, parseStatement, type Query } from './statement.js';

export type { Query } from './statement.js';

export const STATUS = {
  header: 'anchorlog/status/v1',
  what: 'the status',
  keywords: ['tag', 'latest', 'first', 'last', 'asof'],
} as const;

/** A signer's word on which anchor is a chain's latest in a tree. Times are Unix seconds on its own clock. */
export interface Status extends Checkpoint, Query {
  tag: Uint8Array;
  /** The leaf hash; absent if the chain has no anchor. */
  latest?: Uint8Array;
  first: number;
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
