import { createCipheriv, createDecipheriv, hkdfSync } from 'node:crypto';
import { AnchorlogError } from '../../proofs/errors.js';

const TAG_BYTES = 16;
/** A fixed nonce is safe here, because each derived key seals only one text. */
const NONCE = Buffer.alloc(12);

/** A text as it is stored: in the clear, or encrypted under the content key. */
export type StoredText = { text: string } | { sealed: string };

function deriveKey(key: Uint8Array, place: string): Buffer {
  return Buffer.from(hkdfSync('sha256', key, '', `anchorlog/recorder/v1\n${place}`, 32));
}

/**
 * Prepares a text for storage, encrypting it with AES-256-GCM if there is a key.
 * @param place the label from which this text's key is derived. It must never be used for another text, so it holds a
 * salted digest of the text, or is a hash over one.
 */
export function toStoredText(text: string, place: string, key: Uint8Array | undefined): StoredText {
  if (!key) return { text };
  const cipher = createCipheriv('aes-256-gcm', deriveKey(key, place), NONCE).setAAD(Buffer.from(place));
  return { sealed: Buffer.concat([cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString('base64') };
}

/** Reads a stored text, decrypting it if it is sealed. @throws `wrong-key` */
export function fromStoredText(stored: StoredText, place: string, key: Uint8Array | undefined): string {
  if ('text' in stored) return stored.text;
  try {
    const bytes = Buffer.from(stored.sealed, 'base64');
    const decipher = createDecipheriv('aes-256-gcm', deriveKey(key!, place), NONCE, { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(place)).setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(0, -TAG_BYTES)), decipher.final()]).toString();
  } catch (cause) {
    throw new AnchorlogError('wrong-key', 'stored content does not open without its "contentKey"', { cause });
  }
}
