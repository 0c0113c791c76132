// This folder encodes and signs the formats that the rest of `proofs/` parses: notes, anchors, statements and openings.
// Start at `signNote` below. A `Signer` does the signing, so no private key is handled here.
// What is written here must be exactly what the matching parser accepts.

import { concatBytes, hexToBytes, toBase64, uint64, utf8ToBytes } from '../encoding.js';
import type { VerifierKey } from '../tlog/keys.js';
import { cosignedMessage, type Note, type Signature } from '../tlog/note.js';

export interface Signer {
  key: VerifierKey;
  sign(message: Uint8Array): Uint8Array;
  /** While a key rotation overlaps, the new key, which signs as well as this one. */
  next?: Signer;
}

export function signersOf(signer: Signer): Signer[] {
  return signer.next ? [signer, signer.next] : [signer];
}

export function formatSignature({ name, keyId, bytes }: Signature): string {
  return `— ${name} ${toBase64(concatBytes(hexToBytes(keyId), bytes))}\n`;
}

export function formatNote({ text, signatures }: Note): string {
  return `${text}\n${signatures.map(formatSignature).join('')}`;
}

export function signNote(text: string, signer: Signer): string {
  const message = utf8ToBytes(text);
  const signatures = signersOf(signer).map(({ key, sign }) => ({
    name: key.name,
    keyId: key.id,
    bytes: sign(message),
  }));
  return formatNote({ text, signatures });
}

/** Makes a timestamped cosignature on a checkpoint's text. `time` is in Unix seconds. */
export function cosign(text: string, time: number, { key, sign }: Signer): Signature {
  const bytes = concatBytes(uint64(time), sign(cosignedMessage(text, BigInt(time))));
  return { name: key.name, keyId: key.id, bytes };
}
