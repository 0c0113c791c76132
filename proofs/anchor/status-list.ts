import { HASH_BYTES, isCount, parseDecimal, parseHash } from '../encoding.js';
import { malformed } from '../errors.js';
import { parsePlainCbor } from '../plain-cbor.js';
import { parseHexValue, parseStatement, type Statement } from './statement.js';
import type { Status } from './status.js';
import { parseDates, type TimelinePage } from './timeline.js';

export const STATUS_LIST = {
  header: 'anchorlog/statuses/v1',
  what: 'the status list',
  keywords: ['tags', 'latest', 'first', 'last', 'backlog', 'took'],
} as const;

export const MAX_LISTED_CHAINS = 64;
/** A server lists a chain's anchors if it has no more than these, so a full list has as many as a timeline's page. */
export const MAX_LISTED_ANCHORS = 16;
/** Room for the longest honest answer, whose path has 53 hashes for each chain. */
const MAX_ANSWER_BYTES = 1024 * 1024;

/** What a status and a timeline say of one chain. `took` dates all of its anchors, or none. */
export type ListedChain = Pick<Status, 'tag' | 'latest' | 'first' | 'last'> & Pick<TimelinePage, 'backlog' | 'took'>;

/** A server's statement on several chains in one tree. */
export interface StatusList extends Statement {
  chains: ListedChain[];
}

/** What comes unsigned with a status list. */
export interface ListProof {
  /**
   * For each chain that has an anchor, in the list's order: the leaf index of the latest, and an entry bundle that ends
   * with it. That holds all of the chain's anchors if the list dates them.
   */
  anchors: [index: number, leaves: Uint8Array][];
  /** Proves those latest anchors. See `checkInclusions`. */
  path: Uint8Array;
}

/** Reads the text of a status list's note. @throws `malformed` */
export function parseStatusList(text: string): StatusList {
  const { statement, values } = parseStatement(STATUS_LIST, text);
  const tags = values.tags.split(' ');
  if (tags.length > MAX_LISTED_CHAINS) throw malformed(`the status list has over ${MAX_LISTED_CHAINS} chains`);
  if (new Set(tags).size < tags.length) throw malformed('the status list has a chain twice');
  const [, latest, first, last, backlog, took] = STATUS_LIST.keywords.map((keyword) => {
    const line = values[keyword].split(' ');
    if (line.length !== tags.length) throw malformed(`"${keyword}" in the status list lacks one value for each tag`);
    return line;
  });
  const chains = tags.map((tag, at) => ({
    tag: parseHexValue(tag, HASH_BYTES, 'a tag in the status list'),
    latest: latest![at] === 'none' ? undefined : parseHash(latest![at]!, '"latest" in the status list'),
    first: parseDecimal(first![at]!, '"first" in the status list'),
    last: parseDecimal(last![at]!, '"last" in the status list'),
    backlog: parseDecimal(backlog![at]!, '"backlog" in the status list'),
    took: parseDates(took![at]!, ',', 0),
  }));
  return { ...statement, chains };
}

/** Reads a server's whole answer, and checks no signature or proof. @throws `malformed` */
export function parseListAnswer(bytes: Uint8Array): { note: string; checkpoint: string; list: ListProof } {
  if (bytes.length > MAX_ANSWER_BYTES) throw malformed(`its answer is longer than ${MAX_ANSWER_BYTES} bytes`);
  const answer = parsePlainCbor(bytes, 'its answer');
  const [note, checkpoint, anchors, path] = Array.isArray(answer) && answer.length === 4 ? (answer as unknown[]) : [];
  const isAnchor = (one: unknown): one is ListProof['anchors'][number] =>
    Array.isArray(one) && one.length === 2 && isCount(one[0]) && one[1] instanceof Uint8Array;
  const hasProof = Array.isArray(anchors) && anchors.every(isAnchor) && path instanceof Uint8Array;
  if (typeof note !== 'string' || typeof checkpoint !== 'string' || !hasProof)
    throw malformed('its answer holds no status list with its checkpoint and proof');
  return { note, checkpoint, list: { anchors, path } };
}
