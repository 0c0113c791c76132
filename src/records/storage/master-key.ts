import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { AnchorlogError } from '../../../proofs/errors.js';
import { createFile, OWNER_ONLY, replaceFile } from '../../files/files.js';
import { formatJsonFile, readJsonFile, versionOne } from '../../files/json-file.js';
import { requireOwnerOnly } from '../../files/key-file.js';
import { KEY_BYTES, Vault } from './sealing.js';

const key = z.string().regex(/^[A-Za-z0-9+/]{43}=$/, 'expected 32 bytes in base64');
const fileSchema = z.strictObject({ version: versionOne, key, retiring: key.optional() });

type KeyFile = z.output<typeof fileSchema>;

const newKey = (): string => randomBytes(KEY_BYTES).toString('base64');

/**
 * The key that wraps each tenant's key and encrypts the names of anchored chains. During a rotation it holds two keys:
 * the new one encrypts, and either decrypts.
 */
export class MasterKey {
  readonly path: string;
  readonly #file: KeyFile;
  readonly #vaults: Vault[];

  private constructor(path: string, file: KeyFile) {
    this.path = path;
    this.#file = file;
    this.#vaults = [file.key, file.retiring].flatMap((text) => (text ? new Vault(Buffer.from(text, 'base64')) : []));
  }

  static async create(path: string): Promise<MasterKey> {
    const file = { version: 1, key: newKey() } as const;
    await createFile(path, formatJsonFile(file), OWNER_ONLY);
    return new MasterKey(path, file);
  }

  static async read(path: string): Promise<MasterKey> {
    const file = await readJsonFile(path, fileSchema);
    await requireOwnerOnly(path);
    return new MasterKey(path, file);
  }

  seal(plain: Uint8Array | string, associated: Uint8Array): Buffer {
    return this.#vaults[0]!.seal(plain, associated);
  }

  /**
   * Decrypts with the current or the retiring key. Returns undefined if neither fits these bytes and associated data.
   */
  open(sealed: Buffer, associated: Uint8Array): Buffer | undefined {
    return this.#vaults[0]!.open(sealed, associated) ?? this.#vaults[1]?.open(sealed, associated);
  }

  /** Encrypts a tenant's key, bound to the tenant's name so that it cannot be moved to another tenant. */
  wrap(tenant: string, secret: Uint8Array): Buffer {
    return this.seal(secret, Buffer.from(tenant));
  }

  /** Decrypts a tenant's key. @throws `bad-key` */
  unwrap(tenant: string, wrapped: Buffer): Buffer {
    const secret = this.open(wrapped, Buffer.from(tenant));
    if (secret) return secret;
    throw new AnchorlogError(
      'bad-key',
      `${this.path} is not the master key under which the records of "${tenant}" are kept`,
    );
  }

  /** Saves a new key and marks the current one as retiring, unless an interrupted rotation has done so already. */
  async beginRotation(): Promise<MasterKey> {
    if (this.#file.retiring) return this;
    return this.#replace({ version: 1, key: newKey(), retiring: this.#file.key });
  }

  /**
   * Moves the retiring key to a file of its own, since earlier backups still need it. That file is written first, so a
   * crash cannot lose the key.
   * @returns the path of that file.
   */
  async finishRotation(): Promise<string> {
    const retired = `${this.path}.retired-${this.#vaults[1]!.blind('name').toString('hex', 0, 4)}`;
    await replaceFile(retired, formatJsonFile({ version: 1, key: this.#file.retiring }), OWNER_ONLY);
    await this.#replace({ version: 1, key: this.#file.key });
    return retired;
  }

  async #replace(file: KeyFile): Promise<MasterKey> {
    await replaceFile(this.path, formatJsonFile(file), OWNER_ONLY);
    return new MasterKey(this.path, file);
  }
}
