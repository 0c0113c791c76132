import { sha512 } from '#hash';
import { parseDecimal, valueAfter } from '../encoding.js';
import { AnchorlogError, malformed } from '../errors.js';
import { NOTE_KEY, parseVkey, type VerifierKey } from '../tlog/keys.js';
import { checkSignatures, parseNote } from '../tlog/note.js';

// The signed opening that an aat-ref-1 chain may have in place of the zero genesis.

export const OPENING_HEADER = 'anchorlog/opening/v1';

export interface Opening {
  tenant: string;
  chain: string;
  /** Unix seconds on the signer's clock. */
  time: number;
  key: VerifierKey;
}

/** What the first record's `previous_hash` holds. */
export function openingDigest(note: string): Uint8Array {
  return sha512(note);
}

/**
 * Parses an opening, and checks that the key which it names signed it. It does not check whose key that is.
 * @throws `malformed`, `bad-signature`
 */
export function readOpening(signed: string): Opening {
  const what = 'the opening';
  const note = parseNote(signed, what);
  const [header, ...lines] = note.text.split('\n');
  if (header !== OPENING_HEADER) throw malformed(`${what} does not start with "${OPENING_HEADER}"`);
  const next = (keyword: string): string => valueAfter(keyword, lines.shift(), what);
  const [tenant, chain, time, vkey] = [next('tenant'), next('chain'), next('time'), next('key')];
  if (lines.length !== 1) throw malformed(`${what} does not end after its key`);
  const key = parseVkey(vkey, NOTE_KEY);
  if (checkSignatures(note, [key]).size === 0) {
    throw new AnchorlogError('bad-signature', `${what} is not signed by the key that it names`);
  }
  return { tenant, chain, time: parseDecimal(time, `the time in ${what}`), key };
}
