import { ed25519 } from '@noble/curves/ed25519.js';
import { sha256 } from '#hash';
import { concatBytes, parseBase64, toBase64, toHex, utf8ToBytes } from '../encoding.js';
import { malformed, quote } from '../errors.js';

// Verifier keys of c2sp.org/signed-note.

/** Signs checkpoints and statuses. */
export const NOTE_KEY = 0x01;
/** Signs timestamped cosignatures. */
export const COSIGNER_KEY = 0x04;

export type KeyType = typeof NOTE_KEY | typeof COSIGNER_KEY;

export interface VerifierKey {
  name: string;
  /** Eight hex digits. */
  id: string;
  type: KeyType;
  publicKey: Uint8Array;
}

export type SignatureCheck = (signature: Uint8Array, message: Uint8Array, key: VerifierKey) => boolean;

/**
 * RFC 8032 rules in every runtime, so that a verdict does not depend on where it is reached. The RFC leaves open whether
 * R may have a torsion part: noble takes one and node:crypto does not, so it is refused here too.
 */
export const checkEd25519: SignatureCheck = (signature, message, key) =>
  signature.length === 64 &&
  ed25519.verify(signature, message, key.publicKey, { zip215: false }) &&
  ed25519.Point.fromBytes(signature.subarray(0, 32), false).isTorsionFree();

export function isKeyName(name: string): boolean {
  return /^[^\p{White_Space}\p{Cc}\p{Cs}+]+$/u.test(name);
}

export function verifierKey(name: string, type: KeyType, publicKey: Uint8Array): VerifierKey {
  const id = sha256(concatBytes(utf8ToBytes(`${name}\n`), Uint8Array.of(type), publicKey)).subarray(0, 4);
  return { name, id: toHex(id), type, publicKey };
}

/** The key under which a cosigner's statuses are signed. */
export function noteKeyOf(cosigner: VerifierKey): VerifierKey {
  return verifierKey(cosigner.name, NOTE_KEY, cosigner.publicKey);
}

export function formatVkey({ name, id, type, publicKey }: VerifierKey): string {
  return `${name}+${id}+${toBase64(concatBytes(Uint8Array.of(type), publicKey))}`;
}

/** @throws `malformed` unless this is a sound Ed25519 key of the given type. */
export function parseVkey(vkey: string, type: KeyType): VerifierKey {
  // Neither message repeats the text, which may be a secret pasted by mistake.
  if (vkey.startsWith('PRIVATE+KEY+')) throw malformed('this is a private key: give its public verifier key');
  const [, name = '', id, encoded = ''] = /^([^+]+)\+([0-9a-f]{8})\+(.+)$/.exec(vkey) ?? [];
  if (!isKeyName(name)) throw malformed('a verifier key has the form NAME+8 lowercase hex digits+BASE64');

  const what = `the key of ${quote(name)}`;
  const bytes = parseBase64(encoded, what);
  if (bytes[0] !== type) throw malformed(`${what} is ${describeType(bytes[0])}, where ${describeType(type)} is needed`);
  const key = verifierKey(name, type, bytes.subarray(1));
  if (key.id !== id) throw malformed(`${what} does not match its ID ${id}: part of it was changed or lost`);
  if (!isSoundPublicKey(key.publicKey)) throw malformed(`${what} is not a sound Ed25519 public key`);
  return key;
}

function describeType(type: number | undefined): string {
  if (type === NOTE_KEY) return "a log's key (type 0x01)";
  if (type === COSIGNER_KEY) return "a witness's key (type 0x04)";
  return `of the unsupported type 0x${toHex(Uint8Array.of(type ?? 0))}`;
}

/** Anyone can sign for a key of small order, and libraries disagree about keys with a torsion part. */
function isSoundPublicKey(publicKey: Uint8Array): boolean {
  try {
    const point = ed25519.Point.fromBytes(publicKey, false);
    return !point.isSmallOrder() && point.isTorsionFree();
  } catch {
    return false;
  }
}
