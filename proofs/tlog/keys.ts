import { ed25519 } from '@noble/curves/ed25519.js';
import { sha256 } from '#hash';
import { concatBytes, equalBytes, parseBase64, toBase64, toHex, utf8ToBytes } from '../encoding.js';
import { AnchorlogError, malformed, quote } from '../errors.js';

// Verifier keys of c2sp.org/signed-note.

/** The type of key that signs checkpoints and statuses. */
export const NOTE_KEY = 0x01;
/** The type of key that signs timestamped Ed25519 cosignatures. */
export const COSIGNER_KEY = 0x04;
/** The type of key that signs ML-DSA-44 cosignatures, which we check but never make. */
export const ML_DSA_KEY = 0x06;

const ML_DSA_KEY_BYTES = 1312;
/** An ML-DSA-44 cosignature encodes the lengths of the cosigner's name and of the origin in one byte each. */
export const MAX_ML_DSA_NAME_BYTES = 255;

/** The types of Ed25519 key. */
export type KeyType = typeof NOTE_KEY | typeof COSIGNER_KEY;

export interface VerifierKey {
  name: string;
  /** Eight hex digits. */
  id: string;
  type: KeyType | typeof ML_DSA_KEY;
  publicKey: Uint8Array;
}

/** Verifies an Ed25519 signature. On Node, callers can pass a faster one than `checkEd25519`. */
export type SignatureCheck = (signature: Uint8Array, message: Uint8Array, key: VerifierKey) => boolean;

const IDENTITY = ed25519.Point.ZERO.toBytes();

/**
 * Whether the signature's R is the identity point, which no honest signer produces. Some releases of Node accept such a
 * signature and others do not, so it is always refused.
 */
export function hasTrivialNonce(signature: Uint8Array): boolean {
  return equalBytes(signature.subarray(0, IDENTITY.length), IDENTITY);
}

/**
 * Verifies an Ed25519 signature by RFC 8032, with the same result in every runtime, so that a verdict does not depend
 * on where it is reached. The RFC leaves open whether R may have a torsion component. noble accepts one and node:crypto
 * does not, so it is refused here too.
 */
export const checkEd25519: SignatureCheck = (signature, message, key) =>
  signature.length === 64 &&
  !hasTrivialNonce(signature) &&
  ed25519.verify(signature, message, key.publicKey, { zip215: false }) &&
  ed25519.Point.fromBytes(signature.subarray(0, 32), false).isTorsionFree();

export function isKeyName(name: string): boolean {
  return /^[^\p{White_Space}\p{Cc}\p{Cs}+]+$/u.test(name);
}

/** Builds a key, and computes its ID from its name, type and bytes. */
export function verifierKey(name: string, type: VerifierKey['type'], publicKey: Uint8Array): VerifierKey {
  const id = sha256(concatBytes(utf8ToBytes(`${name}\n`), Uint8Array.of(type), publicKey)).subarray(0, 4);
  return { name, id: toHex(id), type, publicKey };
}

/** Statuses and rosters are signed with Ed25519, so a witness that is known by an ML-DSA-44 key gives none. */
export function signsStatuses({ type }: VerifierKey): boolean {
  return type !== ML_DSA_KEY;
}

/**
 * The note key with which a witness signs statuses: its name and public key, under the type `NOTE_KEY`.
 * @throws `bad-argument` unless `signsStatuses` holds for it.
 */
export function noteKeyOf(cosigner: VerifierKey): VerifierKey {
  if (!signsStatuses(cosigner)) throw new AnchorlogError('bad-argument', 'an ML-DSA-44 key signs no statuses');
  return verifierKey(cosigner.name, NOTE_KEY, cosigner.publicKey);
}

export function formatVkey({ name, id, type, publicKey }: VerifierKey): string {
  return `${name}+${id}+${toBase64(concatBytes(Uint8Array.of(type), publicKey))}`;
}

/** Quotes a vkey for a message. A long name is cut, but never the ID or the key, which tell two keys apart. */
export function quoteVkey(key: VerifierKey): string {
  return `${quote(key.name).slice(0, -1)}${formatVkey(key).slice(key.name.length)}"`;
}

/** Parses a verifier key. @throws `malformed` unless it is a sound key of one of the given types. */
export function parseVkey(vkey: string, ...types: VerifierKey['type'][]): VerifierKey {
  // Neither message repeats the text, which may be a secret pasted by mistake.
  if (vkey.startsWith('PRIVATE+KEY+')) throw malformed('this is a private key: give its public verifier key');
  const [, name = '', id, encoded = ''] = /^([^+]+)\+([0-9a-f]{8})\+(.+)$/.exec(vkey) ?? [];
  if (!isKeyName(name)) throw malformed('a verifier key has the form NAME+8 lowercase hex digits+BASE64');

  const what = `the key of ${quote(name)}`;
  const bytes = parseBase64(encoded, what);
  const type = types.find((one) => one === bytes[0]);
  if (!type) {
    throw malformed(`${what} is ${describeType(bytes[0])}, where ${types.map(describeType).join(' or ')} is needed`);
  }
  const key = verifierKey(name, type, bytes.subarray(1));
  if (key.id !== id) throw malformed(`${what} does not match its ID ${id}: part of it was changed or lost`);
  if (type === ML_DSA_KEY) requireMlDsaKey(key, what);
  else if (!isSoundPublicKey(key.publicKey)) throw malformed(`${what} is not a sound Ed25519 public key`);
  return key;
}

/** Checks lengths only, since any bytes of the right length are an ML-DSA-44 public key. */
function requireMlDsaKey({ name, publicKey: { length } }: VerifierKey, what: string): void {
  if (length !== ML_DSA_KEY_BYTES)
    throw malformed(`${what} has ${length} bytes, and ML-DSA-44 has ${ML_DSA_KEY_BYTES}`);
  if (utf8ToBytes(name).length > MAX_ML_DSA_NAME_BYTES) {
    throw malformed(`${what} has a name of over ${MAX_ML_DSA_NAME_BYTES} bytes, which ML-DSA-44 cannot cosign under`);
  }
}

function describeType(type: number | undefined): string {
  if (type === NOTE_KEY) return "a log's key (type 0x01)";
  if (type === COSIGNER_KEY) return "a witness's key (type 0x04)";
  if (type === ML_DSA_KEY) return "a witness's ML-DSA-44 key (type 0x06)";
  return `of the unsupported type 0x${toHex(Uint8Array.of(type ?? 0))}`;
}

/**
 * Whether the bytes are an Ed25519 point of prime order. Anyone can forge signatures for a key of small order, and
 * libraries disagree about keys with a torsion component.
 */
function isSoundPublicKey(publicKey: Uint8Array): boolean {
  try {
    const point = ed25519.Point.fromBytes(publicKey, false);
    return !point.isSmallOrder() && point.isTorsionFree();
  } catch {
    return false;
  }
}
