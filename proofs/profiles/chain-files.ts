import { AnchorlogError, wrongCall } from '../errors.js';
import { NotJsonProfileError } from '../json/records.js';
import { ReadAhead } from '../parallel/read-ahead.js';
import type { Workers } from '../parallel/workers.js';
import type { ByteStream, Reader, ReadingContext } from './profile.js';

/** One file, or several that follow each other as one chain. */
export type ChainInput = ByteStream | { files: Iterable<{ name: string; bytes: ByteStream }> };

interface Progress {
  readonly records: number;
  /** Called before each file is read. */
  beginFile(): void;
  /** Called before the reader gets this many more bytes. */
  prepareFor(bytes: number): Promise<void> | undefined;
}

/** A longer chunk is passed on in pieces, which bounds the records that one can hold. */
const MAX_CHUNK_BYTES = 256 * 1024;

/**
 * Passes a chain's files to a profile's reader, and tracks which file each record came from. The reader may be the
 * caller's own code, so this also checks that it gives valid heads and reads every file to its end.
 */
export class ChainFiles {
  readonly #progress: Progress;
  readonly #readAhead: ReadAhead | undefined;
  readonly #rest: Iterator<{ name?: string; bytes: ByteStream }>;
  /** The files begun so far, each with the position of its first record. */
  readonly #begun: { name?: string; from: number }[] = [];
  /** How many files were handed to the reader and not read to their end. */
  #unread = 0;

  constructor(input: ChainInput, progress: Progress, workers?: Workers) {
    this.#progress = progress;
    this.#readAhead = workers && new ReadAhead(workers);
    this.#rest = ('files' in input ? input.files : [{ bytes: input }])[Symbol.iterator]();
  }

  /** @throws `RecordError`, `unreadable`, or `bad-argument` for a profile that breaks its contract. */
  async readWith(reader: Reader, context: ReadingContext): Promise<void> {
    const onRecord: ReadingContext['onRecord'] = (head, line, time) => {
      const isHead = head instanceof Uint8Array && head.length >= 20 && head.length <= 64;
      if (!isHead) throw wrongCall('the profile gave a head that is not 20 to 64 bytes');
      context.onRecord(head, line, time);
    };
    // The iterator has no `return`, so a profile that leaves its loop early does not close the remaining files, and the
    // check below notices them.
    const files = { [Symbol.iterator]: () => ({ next: () => this.#nextFile() }) };
    try {
      await reader.read(files, { ...context, onRecord, readAhead: this.#readAhead });
    } catch (error) {
      throw this.#withFileName(error);
    }
    // A verdict on part of the input must not pass for one on all of it.
    if (this.#unread > 0 || !this.#rest.next().done) throw wrongCall('the profile did not read every file to its end');
  }

  get current(): string | undefined {
    return this.#begun.at(-1)?.name;
  }

  fileOf(record: number): { name?: string; from?: number } {
    return this.#begun.findLast(({ from }) => from <= record) ?? {};
  }

  #nextFile(): IteratorResult<ByteStream> {
    const file = this.#rest.next();
    if (file.done) return file;
    this.#unread++;
    return { value: this.#read(file.value.name, file.value.bytes) };
  }

  /** Adds the current file's name to an `unreadable` error, unless the message has it already. */
  #withFileName(error: unknown): unknown {
    const name = this.current;
    const isUnreadable = error instanceof AnchorlogError && error.code === 'unreadable';
    if (!isUnreadable || name === undefined || error.message.includes(`${name} is `)) return error;
    if (error instanceof NotJsonProfileError)
      return new NotJsonProfileError(`${name}: ${error.message}`, { cause: error });
    return new AnchorlogError(error.code, `${name}: ${error.message}`, { cause: error });
  }

  async *#read(name: string | undefined, bytes: ByteStream): AsyncGenerator<Uint8Array> {
    this.#progress.beginFile();
    this.#begun.push({ name, from: this.#progress.records + 1 });
    const pieces = inPieces(bytes);
    for await (const piece of this.#readAhead?.through(pieces) ?? pieces) {
      await this.#progress.prepareFor(piece.length);
      yield piece;
    }
    this.#unread--;
  }
}

async function* inPieces(bytes: ByteStream): AsyncGenerator<Uint8Array> {
  for await (const chunk of bytes) {
    if (!(chunk instanceof Uint8Array)) throw wrongCall('a file must come as a stream or a list of Uint8Array pieces');
    for (let offset = 0; offset === 0 || offset < chunk.length; offset += MAX_CHUNK_BYTES)
      yield chunk.subarray(offset, offset + MAX_CHUNK_BYTES);
  }
}
