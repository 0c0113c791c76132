import { createPrivateKey, createPublicKey, hash, sign } from 'node:crypto';

// Keys, notes and proof files made from the specifications, without the code under test.

export const sha256 = (...parts) => hash('sha256', Buffer.concat(parts.map((part) => Buffer.from(part))), 'buffer');
export const base64 = (bytes) => Buffer.from(bytes).toString('base64');
export const hex = (bytes) => Buffer.from(bytes).toString('hex');
export const uint64 = (value) => Buffer.from(value.toString(16).padStart(16, '0'), 'hex');

const keyId = (name, type, publicKey) => sha256(`${name}\n`, [type], publicKey).subarray(0, 4);

export const vkeyOf = (name, type, publicKey) =>
  `${name}+${hex(keyId(name, type, publicKey))}+${base64([type, ...publicKey])}`;

export const signatureLine = (name, ...parts) => `— ${name} ${base64(Buffer.concat(parts))}\n`;

export function keyHolder(name, seed = sha256(name)) {
  const der = Buffer.concat([Buffer.from('302e020100300506032b657004220420', 'hex'), seed]);
  const privateKey = createPrivateKey({ key: der, format: 'der', type: 'pkcs8' });
  const publicKey = Buffer.from(createPublicKey(privateKey).export({ format: 'jwk' }).x, 'base64url');
  const signed = (text) => sign(null, Buffer.from(text), privateKey);
  return {
    name,
    seed,
    publicKey,
    logVkey: vkeyOf(name, 1, publicKey),
    witnessVkey: vkeyOf(name, 4, publicKey),
    sign: (text) => signatureLine(name, keyId(name, 1, publicKey), signed(text)),
    cosign: (text, time = 1000) =>
      signatureLine(name, keyId(name, 4, publicKey), uint64(time), signed(`cosignature/v1\ntime ${time}\n${text}`)),
  };
}

export const checkpointText = (origin, size, root) => `${origin}\n${size}\n${base64(root)}\n`;

export function signedCheckpoint(log, size, root, cosigners = []) {
  const text = checkpointText(log.name, size, root);
  return `${text}\n${log.sign(text)}${cosigners.map((cosigner) => cosigner.cosign(text)).join('')}`;
}

export const proofFile = (leaf, index, path, checkpoint) =>
  ['c2sp.org/tlog-proof@v1', `extra ${base64(leaf)}`, `index ${index}`, ...path.map(base64), '', checkpoint].join('\n');

export function flipped(bytes, position = 0) {
  const copy = Buffer.from(bytes);
  copy[position] ^= 1;
  return copy;
}
