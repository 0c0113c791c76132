import { fstatSync, type Stats } from 'node:fs';
import { open, stat, type FileHandle } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { AnchorlogError, messageOf, wrongCall } from '../../proofs/errors.js';
import { fileError } from '../files/files.js';
import { encodingName, readAsText } from '../packing/text.js';
import { startReadingBar } from '../terminal/progress.js';

const CHUNK_BYTES = 256 * 1024;

export function fileId({ dev, ino }: Stats): string {
  return `${dev}:${ino}`;
}

/** A chain's file. It is opened only once, so that log rotation cannot swap the file between two reads. */
export class ChainFile {
  readonly path: string;
  readonly isCompressed: boolean;
  readonly #handle: FileHandle;
  readonly #stats: Stats;
  readonly #encoding: string | undefined;

  private constructor(path: string, handle: FileHandle, stats: Stats, encoding?: string) {
    this.path = path;
    this.isCompressed = /\.gz$/i.test(path);
    this.#handle = handle;
    this.#stats = stats;
    this.#encoding = encoding === undefined ? undefined : encodingName(encoding);
  }

  /** Opens the file, runs `action`, and closes the file again. */
  static async use<T>(path: string, action: (file: ChainFile) => Promise<T>, encoding?: string): Promise<T> {
    const file = await ChainFile.open(path, encoding);
    return action(file).finally(() => file.close());
  }

  static async open(path: string, encoding?: string): Promise<ChainFile> {
    const handle = await open(path).catch((cause: unknown) => {
      throw fileError('read', path, cause);
    });
    try {
      const stats = await handle.stat();
      if (stats.isDirectory()) throw wrongCall(`${path} is a folder, not a file of records`);
      if (!stats.isFile()) throw wrongCall(`${path} is not a regular file, so it cannot be synced to disk`);
      return new ChainFile(path, handle, stats, encoding);
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  /** The device and the inode. */
  get id(): string {
    return fileId(this.#stats);
  }

  close(): Promise<void> {
    return this.#handle.close();
  }

  /** Yields all the text that the file has now. */
  async *wholeText(): AsyncGenerator<Uint8Array> {
    yield* this.text(this.bytes(0, this.stat().size));
  }

  /** Whether `path` leads to this same open file, by device and inode. */
  async isAt(path: string): Promise<boolean> {
    const other = await stat(path).catch(() => undefined);
    return other !== undefined && fileId(other) === this.id;
  }

  /** A follower calls this for each of its files several times a second, which a worker thread would make costly. */
  stat(): Stats {
    return fstatSync(this.#handle.fd);
  }

  /** Flushes the file to disk, so that everything that was read from it so far survives a power cut. */
  async sync(): Promise<void> {
    await this.#handle.sync().catch((cause: unknown) => {
      throw fileError('sync', this.path, cause);
    });
  }

  /**
   * Yields the bytes from `start` to `end`, or to the end of the file. A large range gets a progress bar on a terminal.
   */
  async *bytes(start: number, end: number): AsyncGenerator<Uint8Array> {
    const bar = end - start > CHUNK_BYTES ? startReadingBar(end - start) : undefined;
    // Readers copy what they keep, so one buffer does for all chunks. Only gunzip reads ahead.
    const buffer = this.isCompressed ? undefined : Buffer.allocUnsafe(Math.max(0, Math.min(CHUNK_BYTES, end - start)));
    try {
      for (let position = start; position < end;) {
        const chunk = await this.read(position, Math.min(CHUNK_BYTES, end - position), buffer);
        if (chunk.length === 0) return;
        yield chunk;
        position += chunk.length;
        bar?.update(position - start);
      }
    } finally {
      bar?.stop();
    }
  }

  async read(position: number, length: number, buffer = Buffer.allocUnsafe(length)): Promise<Buffer> {
    try {
      const { bytesRead } = await this.#handle.read(buffer, 0, length, position);
      return buffer.subarray(0, bytesRead);
    } catch (cause) {
      throw fileError('read', this.path, cause);
    }
  }

  /**
   * Decompresses bytes of this file if its name ends in .gz, checks that they start like text, and turns them into UTF-8.
   * @throws `not-text` or `MispackedError`
   */
  text(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const unpacked = this.isCompressed ? this.#gunzip(bytes) : bytes;
    return readAsText(unpacked, this.path, { encoding: this.#encoding, isForWriter: true });
  }

  async *#gunzip(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    try {
      // `pipeline` passes an error of either stream on to the decompressed stream, so its callback has nothing to do.
      yield* pipeline(bytes, createGunzip({ chunkSize: CHUNK_BYTES }), () => undefined);
    } catch (cause) {
      if (!(cause as NodeJS.ErrnoException).code?.startsWith('Z_')) throw cause;
      throw new AnchorlogError('not-text', `${this.path} is not a whole gzip file: ${messageOf(cause)}`, { cause });
    }
  }
}
