import { verifyMlDsa44 } from '#ml-dsa';
import { concatBytes, parseDecimal, parseHash, uint64, utf8ToBytes } from '../encoding.js';
import { MAX_ML_DSA_NAME_BYTES, type VerifierKey } from './keys.js';

// The ML-DSA-44 cosignatures of c2sp.org/tlog-cosignature. They sign a checkpoint as the subtree from 0 to its size.

const LABEL = utf8ToBytes('subtree/v1\n\0');
const SIGNATURE_BYTES = 2420;

/**
 * Verifies a cosignature on a checkpoint's text. It does not cover extension lines.
 * @throws `malformed` if `text` is not a checkpoint's.
 */
export function checkMlDsaCosignature(signature: Uint8Array, text: string, time: bigint, key: VerifierKey): boolean {
  const [origin = '', size = '', root = ''] = text.split('\n', 3);
  const originBytes = utf8ToBytes(origin);
  if (signature.length !== SIGNATURE_BYTES || !origin || originBytes.length > MAX_ML_DSA_NAME_BYTES) return false;
  const message = concatBytes(
    LABEL,
    withLength(utf8ToBytes(key.name)),
    uint64(time),
    withLength(originBytes),
    uint64(0),
    uint64(parseDecimal(size, 'the cosigned size')),
    parseHash(root, 'the cosigned root'),
  );
  return verifyMlDsa44(signature, message, key.publicKey);
}

function withLength(bytes: Uint8Array): Uint8Array {
  return concatBytes(Uint8Array.of(bytes.length), bytes);
}
