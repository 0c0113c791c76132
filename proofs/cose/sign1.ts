import { encodeCbor } from '../cbor.js';
import { concatBytes, hexToBytes } from '../encoding.js';
import { malformed } from '../errors.js';
import { parsePlainCbor } from '../plain-cbor.js';
import type { Signer } from '../write/note.js';

// COSE_Sign1 of RFC 9052, with EdDSA alone.

/** CBOR tag 18. */
export const SIGN1_TAG = 0xd2;

const [ALG, CRIT, KID] = [1, 2, 4];
const EDDSA = -8;

export type Header = Map<unknown, unknown>;

export interface Sign1 {
  /** The protected header as received. The signature covers these exact bytes, so they are never re-encoded. */
  protectedBytes: Uint8Array;
  protectedHeader: Header;
  unprotectedHeader: Header;
  /** Null if detached. */
  payload: Uint8Array | null;
  signature: Uint8Array;
}

/**
 * The bytes that a COSE_Sign1 signature covers. They start with 0x84, which cannot start UTF-8 text, and a note is
 * UTF-8. So one key can sign both, and neither signature can pass for the other.
 */
export function toBeSigned(protectedBytes: Uint8Array, payload: Uint8Array): Uint8Array {
  return encodeCbor(['Signature1', protectedBytes, new Uint8Array(), payload]);
}

/**
 * Signs a detached payload. The labels of `protectedHeader` must be above 4 and in rising order, so that the encoding
 * stays deterministic after `alg` and `kid` are put first.
 */
export async function encodeSign1(
  { protectedHeader, unprotectedHeader }: Pick<Sign1, 'protectedHeader' | 'unprotectedHeader'>,
  payload: Uint8Array,
  { key, sign }: Signer,
): Promise<Uint8Array> {
  const protectedBytes = encodeCbor(new Map([[ALG, EDDSA], [KID, hexToBytes(key.id)], ...protectedHeader]));
  const signature = await sign(toBeSigned(protectedBytes, payload));
  return concatBytes(Uint8Array.of(SIGN1_TAG), encodeCbor([protectedBytes, unprotectedHeader, null, signature]));
}

/**
 * Parses a COSE_Sign1 message, and does not check its signature.
 * @param understood the protected labels that the caller acts on, which may therefore be marked critical.
 * @throws `malformed`
 */
export function parseSign1(bytes: Uint8Array, understood: readonly number[], what: string): Sign1 {
  if (bytes[0] !== SIGN1_TAG) throw malformed(`${what} is not tagged as a COSE_Sign1`);
  const parts = parsePlainCbor(bytes.subarray(1), what);
  if (!Array.isArray(parts) || parts.length !== 4) throw malformed(`${what} is not an array of four items`);
  const [protectedBytes, unprotectedHeader, payload, signature] = parts as unknown[];
  if (!isBytes(protectedBytes) || !isBytes(signature) || !(payload === null || isBytes(payload))) {
    throw malformed(`the protected header, payload or signature of ${what} is not a byte string`);
  }
  const protectedHeader = parsePlainCbor(protectedBytes, `the protected header of ${what}`);
  if (!isHeader(protectedHeader) || !isHeader(unprotectedHeader)) throw malformed(`a header of ${what} is not a map`);

  if ([...protectedHeader.keys()].some((label) => unprotectedHeader.has(label))) {
    throw malformed(`${what} has a label in both of its headers`);
  }
  if (protectedHeader.get(ALG) !== EDDSA) throw malformed(`the algorithm of ${what} is not EdDSA (-8)`);
  if (unprotectedHeader.has(CRIT)) throw malformed(`"crit" in ${what} is not protected`);
  if (protectedHeader.has(CRIT)) checkCritical(protectedHeader, [ALG, CRIT, ...understood], what);
  return { protectedBytes, protectedHeader, unprotectedHeader, payload, signature };
}

function checkCritical(header: Header, understood: readonly unknown[], what: string): void {
  const labels = header.get(CRIT);
  if (!Array.isArray(labels) || labels.length === 0) throw malformed(`"crit" in ${what} is not a list of labels`);
  if (!labels.every((label) => understood.includes(label) && header.has(label))) {
    throw malformed(`${what} has a critical header parameter that is missing or not understood`);
  }
}

export function isBytes(value: unknown): value is Uint8Array {
  return value instanceof Uint8Array;
}

export function isHeader(value: unknown): value is Header {
  return value instanceof Map;
}
