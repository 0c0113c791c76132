// This folder has the cryptography for Node. This file signs and verifies Ed25519 with node:crypto, which is some
// fifteen times as fast as the portable code in `proofs/`. hash.ts and ml-dsa.ts are what `#hash` and `#ml-dsa` resolve
// to.
// Each check and hash must give the same result as its portable counterpart, so that no verdict depends on the runtime.

import { createPrivateKey, createPublicKey, sign, verify, type KeyObject } from 'node:crypto';
import {
  hasTrivialNonce,
  verifierKey,
  type KeyType,
  type SignatureCheck,
  type VerifierKey,
} from '../../proofs/tlog/keys.js';
import type { LocalSigner } from '../../proofs/write/note.js';

/** RFC 8410: what comes before an Ed25519 seed in PKCS #8. */
const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');

export function signerFromSeed(name: string, type: KeyType, seed: Uint8Array): LocalSigner {
  const privateKey = createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, seed]), format: 'der', type: 'pkcs8' });
  const publicKey = Buffer.from(createPublicKey(privateKey).export({ format: 'jwk' }).x!, 'base64url');
  return { key: verifierKey(name, type, publicKey), sign: (message) => sign(null, message, privateKey) };
}

const keyObjects = new WeakMap<VerifierKey, KeyObject>();

/**
 * The fast equivalent of `checkEd25519`. Use it only with keys from `parseVkey`, which refuses the weak keys that
 * node:crypto would accept.
 */
export const checkWithNode: SignatureCheck = (signature, message, key) => {
  let keyObject = keyObjects.get(key);
  if (!keyObject) {
    const x = Buffer.from(key.publicKey).toString('base64url');
    keyObject = createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x }, format: 'jwk' });
    keyObjects.set(key, keyObject);
  }
  return !hasTrivialNonce(signature) && verify(null, message, keyObject, signature);
};
