import { sha256 } from '#hash';
import { isChainName, isProfileName, isTenant } from '../anchor/names.js';
import { parseDecimal, valueAfter } from '../encoding.js';
import { AnchorlogError, malformed } from '../errors.js';
import { formatVkey, NOTE_KEY, parseVkey, type VerifierKey } from '../tlog/keys.js';
import { checkSignatures, parseNote } from '../tlog/note.js';
import { signNoteSync, type LocalSigner } from '../write/note.js';

const HEADER = 'anchorlog/signed-head/v1';
const FIELDS = ['tenant', 'chain', 'profile', 'length', 'head', 'time', 'key'];

export interface SignedHead {
  tenant: string;
  chain: string;
  profile: string;
  length: number;
  /** The chain's plain head after `length` records, in hex; or if `profile` is private, that anchor's leaf hash. */
  head: string;
  /** Unix seconds on the signer's clock. No verdict depends on it. */
  time: number;
  key: VerifierKey;
}

export function signHead(head: Omit<SignedHead, 'key'>, signer: LocalSigner): string {
  const values: Record<string, string | number> = { ...head, key: formatVkey(signer.key) };
  return signNoteSync(`${HEADER}\n${FIELDS.map((field) => `${field} ${values[field]}\n`).join('')}`, signer);
}

/**
 * The public entry that logs a signed head. It covers the signature too, so nobody can log a head first and sign it
 * later.
 */
export function signedHeadEntry(note: string): Uint8Array {
  return sha256(`anchorlog/logged-head/v1\n${note}`);
}

/**
 * Parses a signed head, and checks that the key which it names signed it. It does not check whose key that is.
 * @throws `malformed`, `bad-signature`
 */
export function readSignedHead(signed: string): SignedHead {
  const what = 'the note';
  const note = parseNote(signed, what);
  const [header, ...lines] = note.text.split('\n');
  if (header !== HEADER) throw malformed(`${what} does not start with "${HEADER}"`);
  const [tenant, chain, profile, count, head = '', time, vkey] = FIELDS.map((field) =>
    valueAfter(field, lines.shift(), what),
  );
  if (lines.length !== 1) throw malformed(`${what} does not end after its key`);
  if (!isTenant(tenant) || !isChainName(chain) || !isProfileName(profile)) {
    throw malformed(`${what} names a tenant, a chain or a profile that cannot be`);
  }
  const length = parseDecimal(count!, `the length in ${what}`);
  if (length === 0 || !/^([0-9a-f]{2}){20,64}$/.test(head)) throw malformed(`${what} names no record's head`);

  const key = parseVkey(vkey!, NOTE_KEY);
  if (note.signatures.length !== 1 || checkSignatures(note, [key]).size === 0) {
    throw new AnchorlogError('bad-signature', `${what} must bear one signature, by the key that it names`);
  }
  return { tenant, chain, profile, length, head, time: parseDecimal(time!, `the time in ${what}`), key };
}
