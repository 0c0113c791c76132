import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import type { ChainFile } from './chain-file.js';
import { FileRefusal } from '../client/anchoring/refusal.js';

const WINDOW_BYTES = 4096;

/**
 * Reads a growing file incrementally, and detects changes to the part that was already read. Reading it all again each
 * time would be too slow, so it compares only the first and last `WINDOW_BYTES` of that part. It compares all of it if
 * the file was modified without growing.
 */
export class Tail {
  readonly #file: ChainFile;
  readonly #hash = createHash('sha256');
  #position = 0;
  #firstWindow = Buffer.alloc(0);
  #lastWindow = Buffer.alloc(0);
  #stats: Stats | undefined;

  constructor(file: ChainFile) {
    this.#file = file;
  }

  get startsWithBracket(): boolean {
    return this.#firstWindow.toString().trimStart().startsWith('[');
  }

  /** Whether the file has been written to since it was last read. */
  get isTouched(): boolean {
    const { size, ctimeMs } = this.#file.stat();
    return size !== this.#position || ctimeMs !== this.#stats?.ctimeMs;
  }

  /** Yields the bytes that were appended since the last call. @throws `FileRefusal` */
  async *newBytes(): AsyncGenerator<Uint8Array> {
    for await (const chunk of this.#file.bytes(this.#position, await this.#checkStats())) {
      // Check after reading the chunk and not before. Only then is the chunk known to continue the earlier bytes.
      await this.#checkWindows();
      this.#hash.update(chunk);
      this.#position += chunk.length;
      if (this.#firstWindow.length < WINDOW_BYTES)
        this.#firstWindow = Buffer.concat([
          this.#firstWindow,
          chunk.subarray(0, WINDOW_BYTES - this.#firstWindow.length),
        ]);
      this.#lastWindow = Buffer.concat([this.#lastWindow, chunk.subarray(-WINDOW_BYTES)]).subarray(-WINDOW_BYTES);
      yield chunk;
    }
  }

  /** Syncs the file and checks it for changes. Call this last before anchoring. @throws `FileRefusal` */
  async syncAndCheck(): Promise<void> {
    // Anchoring a record that a power cut could still take back would make the chain look truncated for good.
    await this.#file.sync();
    await this.#checkStats();
    await this.#checkWindows();
  }

  /** Reads everything again that was read so far, and compares its hash. @throws `FileRefusal` */
  async checkAll(): Promise<void> {
    const again = createHash('sha256');
    for await (const chunk of this.#file.bytes(0, this.#position)) again.update(chunk);
    if (!again.digest().equals(this.#hash.copy().digest())) throw this.#changeError();
  }

  /** Checks the file's size and times for signs of a rewrite. @returns the file's size. */
  async #checkStats(): Promise<number> {
    const [before, now] = [this.#stats, this.#file.stat()];
    this.#stats = now;
    if (now.size < this.#position) throw this.#changeError();
    // Compare ctime too, because a writer can set mtime back but not ctime.
    const wasTouched = now.mtimeMs !== before?.mtimeMs || now.ctimeMs !== before.ctimeMs;
    if (wasTouched && before && now.size <= before.size) await this.checkAll();
    return now.size;
  }

  async #checkWindows(): Promise<void> {
    const isUnchanged = async (window: Buffer, position: number): Promise<boolean> =>
      window.equals(await this.#file.read(position, window.length));
    const isIntact =
      (await isUnchanged(this.#firstWindow, 0)) &&
      (await isUnchanged(this.#lastWindow, this.#position - this.#lastWindow.length));
    if (!isIntact) throw this.#changeError();
  }

  #changeError(): FileRefusal {
    const { path } = this.#file;
    const { size } = this.#file.stat();
    if (size >= this.#position) {
      return new FileRefusal({
        reason: 'rewritten',
        detail: `${path} was rewritten: bytes that were read have changed.`,
      });
    }
    const detail = `${path} shrank from ${this.#position} bytes to ${size}.`;
    return new FileRefusal({ reason: 'shrunk', detail });
  }
}
