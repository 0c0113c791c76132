import type { Stats } from 'node:fs';
import { open, stat, type FileHandle } from 'node:fs/promises';
import { fileError } from '../service/files.js';
import { wrongCall } from './options.js';
import { readingBar } from '../service/progress.js';

const CHUNK_BYTES = 256 * 1024;

/** A chain's file, opened once so that a rotation cannot swap it between two readings. */
export class ChainFile {
  readonly path: string;
  readonly #handle: FileHandle;
  readonly #stats: Stats;

  private constructor(path: string, handle: FileHandle, stats: Stats) {
    this.path = path;
    this.#handle = handle;
    this.#stats = stats;
  }

  static async use<T>(path: string, action: (file: ChainFile) => Promise<T>): Promise<T> {
    const handle = await open(path).catch((cause: unknown) => {
      throw fileError('read', path, cause);
    });
    try {
      const stats = await handle.stat();
      if (stats.isDirectory()) throw wrongCall(`${path} is a folder, not a file of records`);
      return await action(new ChainFile(path, handle, stats));
    } finally {
      await handle.close();
    }
  }

  /** Whether `path` is this very file, under whatever name. */
  async isAt(path: string): Promise<boolean> {
    const other = await stat(path).catch(() => undefined);
    return other?.dev === this.#stats.dev && other.ino === this.#stats.ino;
  }

  /** @returns how many of the file's bytes are now sure to survive a power cut. */
  async sync(): Promise<number> {
    if (!this.#stats.isFile()) throw wrongCall(`${this.path} is not a regular file, so it cannot be synced to disk`);
    const { size } = await this.#handle.stat();
    await this.#handle.sync().catch((cause: unknown) => {
      throw fileError('sync', this.path, cause);
    });
    return size;
  }

  /** From the start, to `end` or as far as the file goes. A long file gets a progress bar on a terminal. */
  async *bytes(end = Infinity): AsyncGenerator<Uint8Array> {
    const bar = readingBar(Math.min(end, this.#stats.size));
    try {
      for (let position = 0; position < end;) {
        const chunk = await this.#read(position, Math.min(CHUNK_BYTES, end - position));
        if (chunk.length === 0) return;
        yield chunk;
        position += chunk.length;
        bar?.update(position);
      }
    } finally {
      bar?.stop();
    }
  }

  async #read(position: number, length: number): Promise<Uint8Array> {
    const buffer = Buffer.allocUnsafe(length);
    try {
      // A pipe has no positions.
      const { bytesRead } = await this.#handle.read(buffer, 0, length, this.#stats.isFile() ? position : null);
      return buffer.subarray(0, bytesRead);
    } catch (cause) {
      throw fileError('read', this.path, cause);
    }
  }
}
