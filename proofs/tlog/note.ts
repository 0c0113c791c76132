import { parseBase64, toHex, utf8ToBytes } from '../encoding.js';
import { AnchorlogError, malformed, quote } from '../errors.js';
import { checkEd25519, isKeyName, ML_DSA_KEY, NOTE_KEY, type SignatureCheck, type VerifierKey } from './keys.js';
import { checkMlDsaCosignature } from './ml-dsa.js';

// c2sp.org/signed-note, and the cosignatures of c2sp.org/tlog-cosignature.

export const MAX_NOTE_LENGTH = 512 * 1024;
const MAX_SIGNATURES = 100;

export interface Signature {
  name: string;
  keyId: string;
  /** The bytes after the key ID. In a cosignature, they start with an eight-byte time. */
  bytes: Uint8Array;
}

export interface Note {
  /** The signed text, with its final newline. */
  text: string;
  signatures: Signature[];
}

/**
 * Refuses text that an editor or a copy and paste has changed. Signed text is never repaired, so the error names the
 * damage.
 */
export function requireUneditedText(text: string, what: string): void {
  if (text.length > MAX_NOTE_LENGTH) throw malformed(`${what} is longer than ${MAX_NOTE_LENGTH} characters`);
  if (text.startsWith('\ufeff')) throw malformed(`${what} starts with a byte order mark; save it without one`);
  if (text.includes('\r')) throw malformed(`${what} has CR or CRLF line ends; signed text must keep its LF line ends`);
  // eslint-disable-next-line no-control-regex -- control characters are what this looks for
  if (/[\x00-\x09\x0b-\x1f\p{Cs}]/u.test(text)) throw malformed(`${what} holds a control character`);
  if (text === '') throw malformed(`${what} is empty`);
  if (/^ | $/m.test(text) && !text.includes('\n\n— ')) throw malformed(`${what} has spaces added around its lines`);
  if (!text.endsWith('\n')) throw malformed(`${what} lacks its final newline`);
  if (text.endsWith('\n\n')) throw malformed(`${what} ends with a blank line`);
}

/** Parses a signed note, and checks no signature. @throws `malformed` */
export function parseNote(note: string, what: string): Note {
  requireUneditedText(note, what);
  const split = note.lastIndexOf('\n\n');
  if (split < 0) throw malformed(`${what} has no blank line before its signatures`);
  return { text: note.slice(0, split + 1), signatures: parseSignatures(note.slice(split + 2), what) };
}

/** @throws `malformed` */
export function parseSignatures(block: string, what: string): Signature[] {
  const lines = block.split('\n');
  if (lines.pop() !== '') throw malformed(`${what} lacks its final newline`);
  if (lines.length > MAX_SIGNATURES) throw malformed(`${what} has more than ${MAX_SIGNATURES} signatures`);
  return lines.map((line) => {
    const [, name = '', encoded = ''] = /^— ([^ ]+) ([^ ]+)$/.exec(line) ?? [];
    if (!isKeyName(name)) throw malformed(`${what} has a signature line that is not "— NAME BASE64"`);
    const bytes = parseBase64(encoded, `a signature on ${what}`);
    if (bytes.length <= 4) throw malformed(`a signature on ${what} is too short`);
    return { name, keyId: toHex(bytes.subarray(0, 4)), bytes: bytes.subarray(4) };
  });
}

export function cosignedMessage(text: string, time: bigint): Uint8Array {
  return utf8ToBytes(`cosignature/v1\ntime ${time}\n${text}`);
}

export function cosignatureTime({ bytes }: Signature): bigint {
  return new DataView(bytes.buffer, bytes.byteOffset).getBigUint64(0);
}

function isValidSignature(text: string, signature: Signature, key: VerifierKey, check: SignatureCheck): boolean {
  if (key.type === NOTE_KEY) return check(signature.bytes, utf8ToBytes(text), key);
  if (signature.bytes.length < 8) return false;
  const time = cosignatureTime(signature);
  if (time >= 2n ** 63n) return false;
  const bytes = signature.bytes.subarray(8);
  if (key.type === ML_DSA_KEY) return checkMlDsaCosignature(bytes, text, time, key);
  return check(bytes, cosignedMessage(text, time), key);
}

/**
 * Finds which of `keys` signed the note. Lines from other keys are ignored. `check` is used for Ed25519 alone.
 * @throws `bad-signature` if a line names one of `keys` and is not valid.
 */
export function checkSignatures(
  { text, signatures }: Note,
  keys: readonly VerifierKey[],
  check: SignatureCheck = checkEd25519,
): Map<VerifierKey, Signature> {
  const valid = new Map<VerifierKey, Signature>();
  for (const signature of signatures) {
    const key = keys.find(({ name, id }) => name === signature.name && id === signature.keyId);
    if (!key) continue;
    if (!isValidSignature(text, signature, key, check)) {
      throw new AnchorlogError('bad-signature', `the signature of ${quote(key.name)} is not valid`);
    }
    valid.set(key, signature);
  }
  return valid;
}
