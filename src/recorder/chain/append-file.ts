import { open, rename, rm, stat, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { AnchorlogError } from '../../../proofs/errors.js';
import { isMissing, syncFolder } from './folder.js';

const LF = 0x0a;
const BLOCK_BYTES = 64 * 1024;
const CHARACTERS_PER_WRITE = 1024 * 1024;

/**
 * An append-only file of lines. Each write is synced, and is rolled back unless `commit` follows, so that a caller can
 * append to several files and keep all the writes or none.
 */
export class AppendFile {
  /** How many bytes are committed. */
  size: number;
  readonly path: string;
  #handle: FileHandle;
  #inode: bigint;
  /** How many bytes an uncommitted write may have left after `size`. */
  #uncommittedBytes = 0;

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

  /** Reads back from `offset` to the previous line end, and returns the bytes between the two. */
  async lineBefore(offset: number): Promise<Buffer> {
    const blocks: Buffer[] = [];
    for (let end = offset; end > 0; end -= BLOCK_BYTES) {
      const block = await this.read(Math.max(0, end - BLOCK_BYTES), end);
      blocks.unshift(block.subarray(block.lastIndexOf(LF) + 1));
      if (block.includes(LF)) break;
    }
    return Buffer.concat(blocks);
  }

  async truncate(size: number): Promise<void> {
    await this.#handle.truncate(size);
    await this.#handle.sync();
    this.size = size;
    this.#uncommittedBytes = 0;
  }

  /**
   * Removes the bytes of an uncommitted write.
   * @throws `file-changed` if something else has moved, replaced or resized the file.
   */
  async rollBack(): Promise<void> {
    const current = await stat(this.path, { bigint: true }).catch((error: unknown) => {
      if (!isMissing(error)) throw error;
    });
    if (
      !current ||
      current.ino !== this.#inode ||
      current.size < this.size ||
      current.size > this.size + this.#uncommittedBytes
    ) {
      throw new AnchorlogError('file-changed', `${this.path} was moved or changed by something else`);
    }
    if (this.#uncommittedBytes > 0) await this.truncate(this.size);
  }

  /** Appends and syncs `text`, after rolling back any earlier write that was not committed. */
  async write(text: string): Promise<void> {
    if (text === '' && this.#uncommittedBytes === 0) return;
    await this.rollBack();
    this.#uncommittedBytes = Buffer.byteLength(text);
    await this.#handle.appendFile(text);
    await this.#handle.datasync();
  }

  commit(): void {
    this.size += this.#uncommittedBytes;
    this.#uncommittedBytes = 0;
  }

  /** Appends, syncs and commits any number of lines, without holding them all in memory. */
  async appendAll(lines: AsyncIterable<string>): Promise<void> {
    let text = '';
    const flush = async (): Promise<void> => {
      await this.write(text);
      this.commit();
      text = '';
    };
    for await (const line of lines) if ((text += line).length >= CHARACTERS_PER_WRITE) await flush();
    await flush();
  }

  /** Atomically replaces the file's contents. `lines` may be read from the file itself. */
  async replace(lines: AsyncIterable<string>): Promise<void> {
    await this.rollBack();
    const path = `${this.path}.new`;
    await rm(path, { force: true });
    const next = await AppendFile.open(path);
    try {
      await next.appendAll(lines);
      await rename(path, this.path);
    } catch (error) {
      await Promise.all([next.close(), rm(path, { force: true })]);
      throw error;
    }
    const replaced = this.#handle;
    [this.#handle, this.#inode, this.size] = [next.#handle, next.#inode, next.size];
    await Promise.all([replaced.close(), syncFolder(dirname(this.path))]);
  }

  close(): Promise<void> {
    return this.#handle.close();
  }
}
