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

/** What tenants' keys are wrapped with, and chains' names sealed with. In the middle of a rotation there are two. */
export class MasterKey {
  readonly #path: string;
  readonly #file: KeyFile;
  readonly #vaults: Vault[];

  private constructor(path: string, file: KeyFile) {
    this.#path = path;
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

  /** Undefined unless it was sealed with this key, or the one that is retiring, and these associated data. */
  open(sealed: Buffer, associated: Uint8Array): Buffer | undefined {
    return this.#vaults[0]!.open(sealed, associated) ?? this.#vaults[1]?.open(sealed, associated);
  }

  wrap(tenant: string, secret: Uint8Array): Buffer {
    return this.seal(secret, Buffer.from(tenant));
  }

  /** @throws `bad-key` */
  unwrap(tenant: string, wrapped: Buffer): Buffer {
    const secret = this.open(wrapped, Buffer.from(tenant));
    if (secret) return secret;
    throw new AnchorlogError(
      'bad-key',
      `${this.#path} is not the master key under which the records of "${tenant}" are kept`,
    );
  }

  /** Puts a new key before this one, unless an interrupted rotation already did. */
  async beginRotation(): Promise<MasterKey> {
    if (this.#file.retiring) return this;
    return this.#replace({ version: 1, key: newKey(), retiring: this.#file.key });
  }

  /** Earlier backups still need the old key, so it goes into a file of its own. @returns that file's path. */
  async finishRotation(): Promise<string> {
    const retired = `${this.#path}.retired-${this.#vaults[1]!.blind('name').toString('hex', 0, 4)}`;
    await replaceFile(retired, formatJsonFile({ version: 1, key: this.#file.retiring }), OWNER_ONLY);
    await this.#replace({ version: 1, key: this.#file.key });
    return retired;
  }

  async #replace(file: KeyFile): Promise<MasterKey> {
    await replaceFile(this.#path, formatJsonFile(file), OWNER_ONLY);
    return new MasterKey(this.#path, file);
  }
}
