import { hexToBytes, parseDecimal, parseHash, toBase64, toHex, valueAfter } from '../encoding.js';
import { malformed } from '../errors.js';
import { formatCheckpoint, parseCheckpointLines, type Checkpoint } from '../tlog/checkpoint.js';

const HEADER = 'anchorlog/status/v1';

export const NONCE_PATTERN = /^[0-9a-f]{16,64}$/;

/** What ties a signed statement to the question that it answers. */
export interface Question {
  /** Unix seconds; the statement leaves out what the signer took after it. Absent for now. */
  asOf?: number;
  nonce?: string;
}

/** A signer's word on which anchor is a chain's latest in a tree. Times are Unix seconds on its own clock. */
export interface Status extends Checkpoint, Question {
  tag: Uint8Array;
  /** The leaf hash; absent if the chain has no anchor. */
  latest?: Uint8Array;
  first: number;
  last: number;
  time: number;
}

export function formatStatus(status: Status): string {
  const lines = [
    `tag ${toHex(status.tag)}`,
    `latest ${status.latest ? toBase64(status.latest) : 'none'}`,
    `first ${status.first}`,
    `last ${status.last}`,
    `asof ${status.asOf ?? 'now'}`,
    `time ${status.time}`,
    `nonce ${status.nonce ?? 'none'}`,
  ];
  return `${HEADER}\n${formatCheckpoint(status)}${lines.join('\n')}\n`;
}

/** Reads the text of a status note. @throws `malformed` */
export function parseStatus(text: string): Status {
  const what = 'the status';
  const [header, ...lines] = text.split('\n');
  if (header !== HEADER) throw malformed(`${what} does not start with "${HEADER}"`);
  const checkpoint = parseCheckpointLines(lines.splice(0, 3), what);
  const next = (keyword: string): string => valueAfter(keyword, lines.shift(), what);
  const [tag, latest, first, last] = [next('tag'), next('latest'), next('first'), next('last')];
  const [asOf, time, nonce] = [next('asof'), next('time'), next('nonce')];
  if (lines.length !== 1 || lines[0] !== '') throw malformed(`${what} does not end after its nonce`);
  if (!/^[0-9a-f]{64}$/.test(tag)) throw malformed(`the tag in ${what} is not 64 lowercase hex digits`);
  if (nonce !== 'none' && !NONCE_PATTERN.test(nonce))
    throw malformed(`the nonce in ${what} is not 16 to 64 hex digits`);
  return {
    ...checkpoint,
    tag: hexToBytes(tag),
    latest: latest === 'none' ? undefined : parseHash(latest, `"latest" in ${what}`),
    first: parseDecimal(first, `"first" in ${what}`),
    last: parseDecimal(last, `"last" in ${what}`),
    asOf: asOf === 'now' ? undefined : parseDecimal(asOf, `"asof" in ${what}`),
    time: parseDecimal(time, `"time" in ${what}`),
    nonce: nonce === 'none' ? undefined : nonce,
  };
}
