import { parseBase64, parseDecimal, parseUtf8, toBase64, utf8ToBytes, valueAfter } from '../../proofs/encoding.js';
import { malformed } from '../../proofs/errors.js';

const HEADER = 'anchorlog/answer/v1';
const WHAT = 'the answer';

/** A witness's state for one log after it has imported an export. It signs this as a note, as it does a status. */
export interface WitnessAnswer {
  origin: string;
  /** The nonce of the export that this answers. */
  nonce: string;
  /** How many leaves the witness holds. Absent if it keeps only checkpoints. */
  leaves?: number;
  /** The latest checkpoint that it accepted, and the latest that it cosigned, with their signatures. */
  latest?: string;
  cosigned?: string;
}

export function formatAnswer({ origin, nonce, leaves, latest, cosigned }: WitnessAnswer): string {
  const encoded = (note: string | undefined): string => (note === undefined ? 'none' : toBase64(utf8ToBytes(note)));
  const values = [`leaves ${leaves ?? 'none'}`, `latest ${encoded(latest)}`, `cosigned ${encoded(cosigned)}`];
  return [HEADER, origin, `nonce ${nonce}`, ...values, ''].join('\n');
}

/**
 * Parses the text of an answer's note.
 * @throws `malformed`
 */
export function parseAnswer(text: string): WitnessAnswer {
  const [header, origin, ...lines] = text.split('\n');
  if (header !== HEADER || !origin || lines.length !== 5)
    throw malformed('this is not an answer that this release reads');
  const next = <T>(keyword: string, parse: (value: string, what: string) => T): T | undefined => {
    const value = valueAfter(keyword, lines.shift(), WHAT);
    return value === 'none' ? undefined : parse(value, `"${keyword}" in ${WHAT}`);
  };
  const note = (value: string, what: string): string => parseUtf8(parseBase64(value, what), what);
  const nonce = valueAfter('nonce', lines.shift(), WHAT);
  return {
    origin,
    nonce,
    leaves: next('leaves', parseDecimal),
    latest: next('latest', note),
    cosigned: next('cosigned', note),
  };
}
