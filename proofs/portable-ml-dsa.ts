import { ml_dsa44 } from '@noble/post-quantum/ml-dsa.js';

// What `#ml-dsa` resolves to outside Node.

/** Verifies an ML-DSA-44 signature as in FIPS 204, with an empty context. */
export function verifyMlDsa44(signature: Uint8Array, message: Uint8Array, publicKey: Uint8Array): boolean {
  return ml_dsa44.verify(signature, message, publicKey);
}
