// This folder encodes and signs the formats that the rest of `proofs/` parses: notes, anchors, statements and openings.
// Start at `signNote` below. A `Signer` does the signing, so no private key is handled here.
// What is written here must be exactly what the matching parser accepts.

import { concatBytes, hexToBytes, toBase64, uint64, utf8ToBytes } from '../encoding.js';
import type { VerifierKey } from '../tlog/keys.js';
import { cosignedMessage, type Note, type Signature } from '../tlog/note.js';

export interface Signer {
  key: VerifierKey;
  /** A key that is outside the process answers later, and may fail. */
  sign(message: Uint8Array): Uint8Array | Promise<Uint8Array>;
  /** A slow key has this for answers to readers, which must not hold up its checkpoints. */
  signForReader?: Signer['sign'];
  /** While a key rotation overlaps, the new key, which signs as well as this one. */
  next?: Signer;
}

/** One key in this process's memory, such as a writer's. */
export interface LocalSigner {
  key: VerifierKey;
  sign(message: Uint8Array): Uint8Array;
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

export async function signNote(text: string, signer: Signer): Promise<string> {
  const message = utf8ToBytes(text);
  const signatures = signersOf(signer).map(async ({ key, sign }) => signatureBy(key, await sign(message)));
  return formatNote({ text, signatures: await Promise.all(signatures) });
}

export function signNoteSync(text: string, { key, sign }: LocalSigner): string {
  return formatNote({ text, signatures: [signatureBy(key, sign(utf8ToBytes(text)))] });
}

/** Makes a timestamped cosignature on a checkpoint's text. `time` is in Unix seconds. */
export async function cosign(text: string, time: number, { key, sign }: Signer): Promise<Signature> {
  return signatureBy(key, concatBytes(uint64(time), await sign(cosignedMessage(text, BigInt(time)))));
}

function signatureBy({ name, id }: VerifierKey, bytes: Uint8Array): Signature {
  return { name, keyId: id, bytes };
}
