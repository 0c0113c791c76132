import { ml_dsa44 } from '@noble/post-quantum/ml-dsa.js';
import { sha256, signatureLine, uint64, vkeyOf } from '../proofs/signing.js';

const withLength = (text) => Buffer.concat([Buffer.of(Buffer.byteLength(text)), Buffer.from(text)]);

/** An ML-DSA-44 cosigner made from the specification. `signed` overrides fields of the message. */
export function mlDsaHolder(name) {
  const { publicKey, secretKey } = ml_dsa44.keygen(sha256(name));
  const witnessVkey = vkeyOf(name, 6, publicKey);
  const keyId = Buffer.from(witnessVkey.split('+')[1], 'hex');
  function cosign(text, time = 1000, signed = {}) {
    const [origin, end, root] = text.split('\n');
    const fields = { label: 'subtree/v1\n\0', name, time, origin, start: 0, end: BigInt(end), root, ...signed };
    const message = Buffer.concat([
      Buffer.from(fields.label),
      withLength(fields.name),
      uint64(fields.time),
      withLength(fields.origin),
      uint64(fields.start),
      uint64(fields.end),
      Buffer.from(fields.root, 'base64'),
    ]);
    return signatureLine(name, keyId, uint64(time), ml_dsa44.sign(message, secretKey, { extraEntropy: false }));
  }
  return { name, publicKey, witnessVkey, keyId, cosign };
}
