import { cborInteger, encodeCbor } from '../cbor.js';
import { HASH_BYTES, isCount } from '../encoding.js';
import { malformed } from '../errors.js';
import { parsePlainCbor } from '../plain-cbor.js';
import { MAX_PATH_HASHES } from '../tlog/proof-text.js';
import type { Signer } from '../write/note.js';
import { encodeSign1, isBytes, isHeader, parseSign1, type Sign1 } from './sign1.js';

// COSE receipts of RFC 9942, for the structure RFC9162_SHA256.

export const COSE_TYPE = 'application/cose';
const MAX_RECEIPT_BYTES = 512 * 1024;
/** Bounds the work: each proof costs a signature check for each trusted key. */
const MAX_PROOFS = 16;

/** The header labels for the verifiable data structure and for its proofs. */
const [VDS, VDP] = [395, 396];
const RFC9162_SHA256 = 1;
const [INCLUSION, CONSISTENCY] = [-1, -2];

export type CoseProof = { size: number; path: Uint8Array[] } & (
  { kind: 'inclusion'; index: number } | { kind: 'consistency'; from: number }
);

export interface Receipt extends Sign1 {
  proofs: CoseProof[];
}

/**
 * Encodes and signs a receipt.
 * @param root the root of the tree of `proof.size` leaves. The signature covers nothing else about the tree.
 */
export function signReceipt(proof: CoseProof, root: Uint8Array, signer: Signer): Promise<Uint8Array> {
  const [label, numbers] =
    proof.kind === 'inclusion' ? [INCLUSION, [proof.size, proof.index]] : [CONSISTENCY, [proof.from, proof.size]];
  const proofs = new Map([[label, [encodeCbor([...numbers.map(cborInteger), proof.path])]]]);
  const headers = { protectedHeader: new Map([[VDS, RFC9162_SHA256]]), unprotectedHeader: new Map([[VDP, proofs]]) };
  return encodeSign1(headers, root, signer);
}

/** Parses a receipt, and checks no signature or proof. @throws `malformed` */
export function parseReceipt(bytes: Uint8Array): Receipt {
  if (bytes.length > MAX_RECEIPT_BYTES) throw malformed(`the receipt is longer than ${MAX_RECEIPT_BYTES} bytes`);
  const message = parseSign1(bytes, [VDS], 'the receipt');
  if (message.protectedHeader.get(VDS) !== RFC9162_SHA256) {
    throw malformed('the data structure of the receipt is not RFC9162_SHA256 (1)');
  }
  const byType = message.unprotectedHeader.get(VDP);
  if (!isHeader(byType) || byType.size === 0) throw malformed('the receipt has no proofs');
  const proofs = [...byType].flatMap(([label, encoded]) => {
    if (label !== INCLUSION && label !== CONSISTENCY) throw malformed('the receipt has a proof of an unknown type');
    if (!Array.isArray(encoded) || encoded.length === 0 || encoded.length > MAX_PROOFS) {
      throw malformed(`the proofs of one type in the receipt are not a list of 1 to ${MAX_PROOFS}`);
    }
    return encoded.map((proof) => parseProof(label, proof));
  });
  return { ...message, proofs };
}

function parseProof(label: number, encoded: unknown): CoseProof {
  const what = 'a proof in the receipt';
  const fields = isBytes(encoded) && parsePlainCbor(encoded, what);
  const [first, second, path] = Array.isArray(fields) && fields.length === 3 ? (fields as unknown[]) : [];
  if (!isCount(first) || !isCount(second) || !isPath(path)) {
    throw malformed(`${what} is not two whole numbers below 2^53 and up to ${MAX_PATH_HASHES} SHA-256 hashes`);
  }
  return label === INCLUSION
    ? { kind: 'inclusion', size: first, index: second, path }
    : { kind: 'consistency', from: first, size: second, path };
}

function isPath(path: unknown): path is Uint8Array[] {
  const isHash = (hash: unknown): boolean => isBytes(hash) && hash.length === HASH_BYTES;
  return Array.isArray(path) && path.length <= MAX_PATH_HASHES && path.every(isHash);
}
