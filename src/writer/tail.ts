import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import type { ChainFile } from './chain-file.js';
import { Refusal } from './refusal.js';

const WINDOW_BYTES = 64 * 1024;

/** Reads each byte of a file once, and watches for signs that what it has read is no longer there. */
export class Tail {
  readonly #file: ChainFile;
  readonly #hash = createHash('sha256');
  #position = 0;
  #first = Buffer.alloc(0);
  #last = Buffer.alloc(0);
  #stats: Stats | undefined;

  constructor(file: ChainFile) {
    this.#file = file;
  }

  get startsWithBracket(): boolean {
    return this.#first.toString().trimStart().startsWith('[');
  }

  /** What the file has gained since the last call. @throws `Refusal` */
  async *newBytes(): AsyncGenerator<Uint8Array> {
    for await (const chunk of this.#file.bytes(this.#position, await this.#look())) {
      // After the chunk was read, not before: only then is it known to continue the bytes that came before it.
      await this.#checkWindows();
      this.#hash.update(chunk);
      this.#position += chunk.length;
      if (this.#first.length < WINDOW_BYTES)
        this.#first = Buffer.concat([this.#first, chunk]).subarray(0, WINDOW_BYTES);
      this.#last = Buffer.concat([this.#last, chunk.subarray(-WINDOW_BYTES)]).subarray(-WINDOW_BYTES);
      yield chunk;
    }
  }

  /** The last step before anchoring. @throws `Refusal` */
  async secure(): Promise<void> {
    // Anchoring a record that a power cut could still take back would make the chain look truncated for good.
    await this.#file.sync();
    await this.#look();
    await this.#checkWindows();
  }

  /** Reads again all that was read. @throws `Refusal` */
  async checkAll(): Promise<void> {
    const again = createHash('sha256');
    for await (const chunk of this.#file.bytes(0, this.#position)) again.update(chunk);
    if (!again.digest().equals(this.#hash.copy().digest())) throw await this.#changed();
  }

  /** @returns the file's size. */
  async #look(): Promise<number> {
    const [before, now] = [this.#stats, await this.#file.stat()];
    this.#stats = now;
    if (now.size < this.#position) throw await this.#changed();
    // A writer can set the first of these times back, but not the second.
    const wasTouched = now.mtimeMs !== before?.mtimeMs || now.ctimeMs !== before.ctimeMs;
    if (wasTouched && before && now.size <= before.size) await this.checkAll();
    return now.size;
  }

  async #checkWindows(): Promise<void> {
    const holds = async (window: Buffer, position: number): Promise<boolean> =>
      window.equals(await this.#file.read(position, window.length));
    const isIntact = (await holds(this.#first, 0)) && (await holds(this.#last, this.#position - this.#last.length));
    if (!isIntact) throw await this.#changed();
  }

  async #changed(): Promise<Refusal> {
    const { path } = this.#file;
    const { size } = await this.#file.stat();
    if (size >= this.#position) {
      return new Refusal({ reason: 'rewritten', detail: `${path} was rewritten: bytes that were read have changed.` });
    }
    const detail = `${path} shrank from ${this.#position} bytes to ${size}: it was cut, or rotated by copying and truncating.`;
    return new Refusal({ reason: 'shrunk', detail });
  }
}
