import { concatBytes } from '../../proofs/encoding.js';
import { MAGIC_BYTES } from '../../proofs/file-kind.js';
import type { ByteStream } from '../../proofs/profiles/profile.js';

/** Yields the bytes from `start` to `end`, or to the end of the file if that comes first. */
export type ReadRange = (start: number, end?: number) => AsyncIterable<Uint8Array>;

/** A file that can be read at any offset: on a disk, in a browser, or in an archive. */
export interface StoredFile {
  name: string;
  size: number;
  read: ReadRange;
}

/** A range of a file, as a file of its own. */
export function slice(read: ReadRange, offset: number, size: number): ReadRange {
  return (start, end = size) => read(offset + Math.min(start, size), offset + Math.min(end, size));
}

/** Takes bytes from a stream in pieces of the caller's size. */
export class Cursor {
  /** How many bytes were taken so far. */
  offset = 0;
  readonly #chunks: AsyncGenerator<Uint8Array>;
  #held: Uint8Array = new Uint8Array();

  constructor(bytes: ByteStream) {
    this.#chunks = (async function* () {
      yield* bytes;
    })();
  }

  /** Yields the next `length` bytes, or fewer if the stream ends. */
  async *pieces(length = Infinity): AsyncGenerator<Uint8Array> {
    for (const end = this.offset + length; this.offset < end;) {
      if (this.#held.length === 0) {
        const next = await this.#chunks.next();
        if (next.done) return;
        this.#held = next.value;
        continue;
      }
      const piece = this.#held.subarray(0, end - this.offset);
      this.#held = this.#held.subarray(piece.length);
      this.offset += piece.length;
      yield piece;
    }
  }

  /** Returns the next `length` bytes, or fewer if the stream ends. */
  async take(length: number): Promise<Uint8Array> {
    let taken: Uint8Array = new Uint8Array();
    for await (const piece of this.pieces(length)) taken = concatBytes(taken, piece);
    return taken;
  }

  /**
   * Returns the next `length` bytes, and a stream of them with all the rest. An error is thrown only by that stream, after
   * the bytes that came before it, because the first record says which chain a damaged file belongs to.
   */
  async peek(length: number): Promise<{ start: Uint8Array; whole: AsyncGenerator<Uint8Array> }> {
    let start: Uint8Array = new Uint8Array();
    let failure: { error: unknown } | undefined;
    try {
      for await (const piece of this.pieces(length)) start = concatBytes(start, piece);
    } catch (error) {
      failure = { error };
    }
    const rest = this.pieces();
    async function* whole(): AsyncGenerator<Uint8Array> {
      if (start.length > 0) yield start;
      if (failure) throw failure.error;
      yield* rest;
    }
    return { start, whole: whole() };
  }

  async skip(length: number): Promise<void> {
    for await (const piece of this.pieces(length)) void piece;
  }

  async close(): Promise<void> {
    await this.#chunks.return(undefined);
  }
}

/** Returns the first bytes of a stream, and closes it. */
export async function readStart(bytes: ByteStream, length = MAGIC_BYTES): Promise<Uint8Array> {
  const cursor = new Cursor(bytes);
  return cursor.take(length).finally(() => cursor.close());
}
