import { createCipheriv, createDecipheriv, hkdfSync } from 'node:crypto';
import { AnchorlogError } from '../../proofs/errors.js';

const TAG_BYTES = 16;
/** Each key seals one text, so the nonce need not vary. */
const NONCE = Buffer.alloc(12);

/** A text as it is stored: in the open, or under the content key. */
export type Kept = { text: string } | { sealed: string };

function keyFor(key: Uint8Array, place: string): Buffer {
  return Buffer.from(hkdfSync('sha256', key, '', `anchorlog/recorder/v1\n${place}`, 32));
}

/** @param place a salted digest of the text, or a hash over one, so that it is never used for another. */
export function keep(text: string, place: string, key: Uint8Array | undefined): Kept {
  if (!key) return { text };
  const cipher = createCipheriv('aes-256-gcm', keyFor(key, place), NONCE).setAAD(Buffer.from(place));
  return { sealed: Buffer.concat([cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString('base64') };
}

/** @throws `wrong-key` */
export function textOf(kept: Kept, place: string, key: Uint8Array | undefined): string {
  if ('text' in kept) return kept.text;
  try {
    const bytes = Buffer.from(kept.sealed, 'base64');
    const decipher = createDecipheriv('aes-256-gcm', keyFor(key!, place), NONCE, { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(place)).setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(0, -TAG_BYTES)), decipher.final()]).toString();
  } catch (cause) {
    throw new AnchorlogError('wrong-key', 'stored content does not open without its "contentKey"', { cause });
  }
}
