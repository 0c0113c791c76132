import { HASH_BYTES, parseDecimal, parseHash } from '../encoding.js';
import { malformed } from '../errors.js';
import { parseHexValue, parseStatement, type Statement } from './statement.js';

export const TIMELINE = {
  header: 'anchorlog/timeline/v1',
  what: 'the timeline',
  keywords: ['tag', 'backlog', 'ordered', 'after', 'took', 'last'],
} as const;

export const MAX_TIMELINE_PAGE = 1024;

export interface DatedAnchor {
  length: number;
  /** Unix seconds on the signer's clock. */
  time: number;
}

/** One page of a server's statement of when it took each of a chain's anchors. */
export interface TimelinePage extends Statement {
  tag: Uint8Array;
  /** The length of the longest anchor that was in the log before the signer began to follow it, or 0. */
  backlog: number;
  /** From the anchor of this length on, the signer's times never fall. */
  ordered: number;
  /** The page starts at the first anchor that is longer than this, and leaves none out. */
  after: number;
  took: DatedAnchor[];
  /** The leaf hash of the page's last anchor. */
  last?: Uint8Array;
}

/** Reads the text of a timeline note. @throws `malformed` */
export function parseTimeline(text: string): TimelinePage {
  const { statement, values } = parseStatement(TIMELINE, text);
  const after = parseDecimal(values.after, '"after" in the timeline');
  return {
    ...statement,
    tag: parseHexValue(values.tag, HASH_BYTES, 'the tag in the timeline'),
    backlog: parseDecimal(values.backlog, '"backlog" in the timeline'),
    ordered: parseDecimal(values.ordered, '"ordered" in the timeline'),
    after,
    took: parseDates(values.took, ' ', after),
    last: values.last === 'none' ? undefined : parseHash(values.last, '"last" in the timeline'),
  };
}

/** Reads "none", or LENGTH:TIME pairs whose lengths rise from above `after`. @throws `malformed` */
export function parseDates(text: string, separator: string, after: number): DatedAnchor[] {
  const took: DatedAnchor[] = [];
  for (const pair of text === 'none' ? [] : text.split(separator)) {
    const [length, time, rest] = pair.split(':').map((part) => parseDecimal(part, '"took" in the timeline'));
    if (time === undefined || rest !== undefined) throw malformed('"took" in the timeline is not LENGTH:TIME pairs');
    if (length! <= (took.at(-1)?.length ?? after)) throw malformed('the lengths in the timeline do not rise');
    if (took.push({ length: length!, time }) > MAX_TIMELINE_PAGE) {
      throw malformed(`the timeline has over ${MAX_TIMELINE_PAGE} anchors on one page`);
    }
  }
  return took;
}
