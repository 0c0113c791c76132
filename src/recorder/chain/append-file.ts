import { open, stat, type FileHandle } from 'node:fs/promises';
import { AnchorlogError } from '../../../proofs/errors.js';
import { isMissing } from './folder.js';

const LF = 0x0a;
const BLOCK_BYTES = 64 * 1024;

/** A file of lines that grows by synced writes, each of which is taken back unless it is accepted. */
export class AppendFile {
  /** How many bytes were accepted. */
  size: number;
  readonly path: string;
  readonly #handle: FileHandle;
  readonly #inode: bigint;
  /** How many more may be there. */
  #doubtful = 0;

  private constructor(path: string, handle: FileHandle, size: number, inode: bigint) {
    this.path = path;
    this.#handle = handle;
    this.size = size;
    this.#inode = inode;
  }

  static async open(path: string): Promise<AppendFile> {
    const handle = await open(path, 'a+', 0o600);
    const { size, ino } = await handle.stat({ bigint: true });
    return new AppendFile(path, handle, Number(size), ino);
  }

  async read(start: number, end: number): Promise<Buffer> {
    const buffer = Buffer.alloc(end - start);
    await this.#handle.read({ buffer, position: start });
    return buffer;
  }

  /** The bytes between the last line end before `offset`, and it. */
  async lineBefore(offset: number): Promise<Buffer> {
    const blocks: Buffer[] = [];
    for (let end = offset; end > 0; end -= BLOCK_BYTES) {
      const block = await this.read(Math.max(0, end - BLOCK_BYTES), end);
      blocks.unshift(block.subarray(block.lastIndexOf(LF) + 1));
      if (block.includes(LF)) break;
    }
    return Buffer.concat(blocks);
  }

  async cutTo(size: number): Promise<void> {
    await this.#handle.truncate(size);
    await this.#handle.sync();
    [this.size, this.#doubtful] = [size, 0];
  }

  /** Takes back a write that was not accepted. @throws `file-changed` if somebody else has been at the file. */
  async settle(): Promise<void> {
    const now = await stat(this.path, { bigint: true }).catch((error: unknown) => {
      if (!isMissing(error)) throw error;
    });
    if (!now || now.ino !== this.#inode || now.size < this.size || now.size > this.size + this.#doubtful) {
      throw new AnchorlogError('file-changed', `${this.path} was moved or changed by something else`);
    }
    if (this.#doubtful > 0) await this.cutTo(this.size);
  }

  async write(text: string): Promise<void> {
    if (text === '' && this.#doubtful === 0) return;
    await this.settle();
    this.#doubtful = Buffer.byteLength(text);
    await this.#handle.appendFile(text);
    await this.#handle.datasync();
  }

  accept(): void {
    this.size += this.#doubtful;
    this.#doubtful = 0;
  }

  close(): Promise<void> {
    return this.#handle.close();
  }
}
