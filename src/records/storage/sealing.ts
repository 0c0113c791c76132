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

// AES-256-GCM whose nonces cannot repeat: each is a counter under a key that only one object in one process ever seals
// with. Nothing about the counter is stored, so a crash, a restore or a second process cannot wind it back.

export const KEY_BYTES = 32;

const VERSION = 1;
const EPOCH_BYTES = 16;
const COUNTER_BYTES = 6;
const HEADER_BYTES = 1 + EPOCH_BYTES + COUNTER_BYTES;
const TAG_BYTES = 16;
const NONCE_START = Buffer.alloc(12 - COUNTER_BYTES);

function derive(secret: Uint8Array, purpose: string, salt: Uint8Array = Buffer.of()): Buffer {
  return Buffer.from(hkdfSync('sha256', secret, salt, `anchorlog/${purpose}/v1`, KEY_BYTES));
}

function nonceIn(header: Buffer): Buffer {
  return pack(NONCE_START, header.subarray(1 + EPOCH_BYTES, HEADER_BYTES));
}

/** Most records have the actor, the type and the task of one just before. One budget for all tenants. */
const blinded = new LRUCache<string, string>({ max: 4096, maxSize: 1 << 20, sizeCalculation: (_, key) => key.length });
let vaultsMade = 0;

/** All that is done with one secret. */
export class Vault {
  readonly #secret: Uint8Array;
  readonly #blindingKey: Buffer;
  readonly #epoch = randomBytes(EPOCH_BYTES);
  readonly #keysByEpoch = new LRUCache<string, Buffer>({ max: 64 });
  readonly #id = String(vaultsMade++);
  #sealingKey: KeyObject | undefined;
  #counter = 0;

  constructor(secret: Uint8Array) {
    this.#secret = secret;
    this.#blindingKey = derive(secret, 'blind');
  }

  seal(plain: Uint8Array | string, associated: Uint8Array): Buffer {
    const header = Buffer.allocUnsafe(HEADER_BYTES).fill(VERSION);
    header.set(this.#epoch, 1);
    // This throws at 2^48, long before the counter could wrap.
    header.writeUIntBE(this.#counter++, 1 + EPOCH_BYTES, COUNTER_BYTES);
    this.#sealingKey ??= createSecretKey(this.#keyOf(this.#epoch));
    const cipher = createCipheriv('aes-256-gcm', this.#sealingKey, nonceIn(header)).setAAD(associated);
    return pack(header, cipher.update(plain), cipher.final(), cipher.getAuthTag());
  }

  /** Undefined unless it was sealed with this secret and these associated data, and is unchanged. */
  open(sealed: Buffer, associated: Uint8Array): Buffer | undefined {
    if (sealed.length < HEADER_BYTES + TAG_BYTES || sealed[0] !== VERSION) return undefined;
    const key = this.#keyOf(sealed.subarray(1, 1 + EPOCH_BYTES));
    const decipher = createDecipheriv('aes-256-gcm', key, nonceIn(sealed), { authTagLength: TAG_BYTES });
    decipher.setAAD(associated).setAuthTag(sealed.subarray(-TAG_BYTES));
    try {
      return Buffer.concat([decipher.update(sealed.subarray(HEADER_BYTES, -TAG_BYTES)), decipher.final()]);
    } catch {
      return undefined;
    }
  }

  /** 16 bytes to stand for these words in a key of the store, which nobody without the secret can guess at. */
  blind(...words: readonly string[]): Buffer {
    const text = JSON.stringify(words);
    const known = blinded.get(this.#id + text);
    if (known) return Buffer.from(known, 'latin1');
    const digest = createHmac('sha256', this.#blindingKey).update(text).digest().subarray(0, 16);
    blinded.set(this.#id + text, digest.toString('latin1'));
    return digest;
  }

  #keyOf(epoch: Buffer): Buffer {
    const id = epoch.toString('latin1');
    const key = this.#keysByEpoch.get(id) ?? derive(this.#secret, 'seal', epoch);
    this.#keysByEpoch.set(id, key);
    return key;
  }
}
