import { hexToBytes, parseDecimal, valueAfter } from '../encoding.js';
import { malformed } from '../errors.js';
import { parseCheckpointLines, type Checkpoint } from '../tlog/checkpoint.js';
import { NONCE_PATTERN } from './nonce.js';

/** What ties a signed statement to the query that it answers. */
export interface Query {
  /** Unix seconds. The statement leaves out what the signer took after this time. Absent means now. */
  asOf?: number;
  nonce?: string;
}

/** What statuses, rosters and timelines have in common. */
export interface Statement extends Checkpoint {
  /** When it was signed, in Unix seconds on the signer's clock. */
  time: number;
  nonce?: string;
}

export interface StatementKind<Keyword extends string> {
  header: string;
  /** Its name in messages. */
  what: string;
  /** The keywords of the lines that only this kind has, in order. */
  keywords: readonly Keyword[];
}

/**
 * Parses the layout that all statements share: a header, a checkpoint's three lines, the kind's own lines, the time and
 * the nonce.
 * @throws `malformed`
 */
export function parseStatement<Keyword extends string>(
  { header, what, keywords }: StatementKind<Keyword>,
  text: string,
): { statement: Statement; values: Record<Keyword, string> } {
  const lines = text.split('\n');
  if (lines.shift() !== header) throw malformed(`${what} does not start with "${header}"`);
  const checkpoint = parseCheckpointLines(lines.splice(0, 3), what);
  const next = (keyword: string): string => valueAfter(keyword, lines.shift(), what);
  const values = Object.fromEntries(keywords.map((keyword) => [keyword, next(keyword)])) as Record<Keyword, string>;
  const [time, nonce] = [next('time'), next('nonce')];
  if (lines.length !== 1 || lines[0] !== '') throw malformed(`${what} does not end after its nonce`);
  if (nonce !== 'none' && !NONCE_PATTERN.test(nonce))
    throw malformed(`the nonce in ${what} is not 16 to 64 hex digits`);
  const statement = {
    ...checkpoint,
    time: parseDecimal(time, `"time" in ${what}`),
    nonce: nonce === 'none' ? undefined : nonce,
  };
  return { statement, values };
}

export function parseHexValue(text: string, bytes: number, what: string): Uint8Array {
  if (text.length === 2 * bytes && /^[0-9a-f]*$/.test(text)) return hexToBytes(text);
  throw malformed(`${what} is not ${2 * bytes} lowercase hex digits`);
}

export function parseAsOf(text: string, what: string): number | undefined {
  return text === 'now' ? undefined : parseDecimal(text, `"asof" in ${what}`);
}
