import {
  createCipheriv,
  createDecipheriv,
  createHmac,
  createSecretKey,
  hkdfSync,
  randomBytes,
  type KeyObject,
} from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { pack } from '../../store/keys.js';

// Encryption with AES-256-GCM, arranged so that a nonce cannot repeat. Each `Vault` object draws a random epoch,
// derives its own key from the secret and that epoch, and uses a counter as the nonce. The counter is never read back
// from the store, so a crash, a restore or a second process cannot wind it back under the same key.

export const KEY_BYTES = 32;

const VERSION = 1;
const EPOCH_BYTES = 16;
const COUNTER_BYTES = 6;
const HEADER_BYTES = 1 + EPOCH_BYTES + COUNTER_BYTES;
const TAG_BYTES = 16;
const NONCE_PADDING = Buffer.alloc(12 - COUNTER_BYTES);

function derive(secret: Uint8Array, purpose: string, salt: Uint8Array = Buffer.of()): Buffer {
  return Buffer.from(hkdfSync('sha256', secret, salt, `anchorlog/${purpose}/v1`, KEY_BYTES));
}

function nonceFromHeader(header: Buffer): Buffer {
  return pack(NONCE_PADDING, header.subarray(1 + EPOCH_BYTES, HEADER_BYTES));
}

/**
 * Caches the results of `blind`, since most records have the same actor, type and task as a recent one. All tenants
 * share one cache, so that its memory is bounded.
 */
const blindCache = new LRUCache<string, string>({
  max: 4096,
  maxSize: 1 << 20,
  sizeCalculation: (_, key) => key.length,
});
let vaultCount = 0;

/** Encrypts (`seal`), decrypts (`open`) and computes keyed hashes (`blind`) with keys derived from one secret. */
export class Vault {
  readonly #secret: Uint8Array;
  readonly #blindingKey: Buffer;
  readonly #epoch = randomBytes(EPOCH_BYTES);
  readonly #keysByEpoch = new LRUCache<string, Buffer>({ max: 64 });
  readonly #id = String(vaultCount++);
  #sealingKey: KeyObject | undefined;
  #counter = 0;

  constructor(secret: Uint8Array) {
    this.#secret = secret;
    this.#blindingKey = derive(secret, 'blind');
  }

  /** Returns the version, the epoch, the counter, the ciphertext and the GCM tag, in that order. */
  seal(plain: Uint8Array | string, associated: Uint8Array): Buffer {
    const header = Buffer.allocUnsafe(HEADER_BYTES).fill(VERSION);
    header.set(this.#epoch, 1);
    // This throws at 2^48, long before the counter could wrap.
    header.writeUIntBE(this.#counter++, 1 + EPOCH_BYTES, COUNTER_BYTES);
    this.#sealingKey ??= createSecretKey(this.#keyForEpoch(this.#epoch));
    const cipher = createCipheriv('aes-256-gcm', this.#sealingKey, nonceFromHeader(header)).setAAD(associated);
    return pack(header, cipher.update(plain), cipher.final(), cipher.getAuthTag());
  }

  /**
   * Decrypts a value. Returns undefined unless it is unchanged and was sealed with this secret and these associated
   * data.
   */
  open(sealed: Buffer, associated: Uint8Array): Buffer | undefined {
    if (sealed.length < HEADER_BYTES + TAG_BYTES || sealed[0] !== VERSION) return undefined;
    const key = this.#keyForEpoch(sealed.subarray(1, 1 + EPOCH_BYTES));
    const decipher = createDecipheriv('aes-256-gcm', key, nonceFromHeader(sealed), { authTagLength: TAG_BYTES });
    decipher.setAAD(associated).setAuthTag(sealed.subarray(-TAG_BYTES));
    try {
      return Buffer.concat([decipher.update(sealed.subarray(HEADER_BYTES, -TAG_BYTES)), decipher.final()]);
    } catch {
      return undefined;
    }
  }

  /**
   * Returns a 16-byte HMAC of the words, to use in their place in a store key. Without the secret, nobody can test a
   * guess at the words.
   */
  blind(...words: readonly string[]): Buffer {
    const text = JSON.stringify(words);
    const cached = blindCache.get(this.#id + text);
    if (cached) return Buffer.from(cached, 'latin1');
    const digest = createHmac('sha256', this.#blindingKey).update(text).digest().subarray(0, 16);
    blindCache.set(this.#id + text, digest.toString('latin1'));
    return digest;
  }

  #keyForEpoch(epoch: Buffer): Buffer {
    const id = epoch.toString('latin1');
    const key = this.#keysByEpoch.get(id) ?? derive(this.#secret, 'seal', epoch);
    this.#keysByEpoch.set(id, key);
    return key;
  }
}
