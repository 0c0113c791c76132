import { closeSync, createReadStream, openSync, readSync, type Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { wrongCall } from '../../proofs/errors.js';
import type { NamedFile } from '../../proofs/verify.js';
import { Unpacker } from '../packing/files.js';
import { unpackGzip } from '../packing/gzip.js';
import type { ReadRange, StoredFile } from '../packing/stored-file.js';
import { fileError } from './files.js';
import { yieldIfDue } from './yield-if-due.js';

// Reads the chain files that are to be checked. A file that may still grow is opened again when its records are needed,
// which is after the witnesses were asked.

const CHUNK_BYTES = 256 * 1024;
/** A file up to this size is read on this thread, which costs far less than a stream. An audit may have a million. */
const SMALL_FILE_BYTES = 64 * 1024;
export const STANDARD_INPUT = '-';

export interface InputOptions {
  /** The files' encoding, as one of `TextDecoder`'s labels. */
  encoding?: string;
  /** Whether a stream is to be anchored, and so must pass the checks that a writer's file does. */
  isForWriter?: boolean;
  /** Gets the number of bytes that were read from disk for the first time, for a progress bar. */
  onRead?: (bytes: number) => void;
}

/**
 * Turns the paths that a user gave into the files of one chain, as UTF-8 text. An archive stands for its files.
 * @throws `MispackedError` for an archive that is refused; the streams throw it for other packings and encodings.
 */
export async function openChainFiles(
  paths: readonly string[],
  { encoding, isForWriter, onRead }: InputOptions = {},
): Promise<NamedFile[]> {
  if (paths.filter((path) => path === STANDARD_INPUT).length > 1)
    throw wrongCall('standard input can be read only once');
  const unpacker = new Unpacker(encoding);
  const files: NamedFile[][] = [];
  for (const path of paths) {
    const stats = await statInput(path);
    // A pipe cannot be read a second time.
    if (stats?.isFile()) files.push(await unpacker.chainFiles(new DiskFile(path, stats.size, { onRead })));
    else files.push([unpacker.streamFile(readBytes(path), path, isForWriter)]);
  }
  return files.flat();
}

/** Yields the bytes of a file, or of standard input for "-". Gzip is unpacked. */
export function readInput(path: string): AsyncGenerator<Uint8Array> {
  return unpackGzip(readBytes(path), path);
}

/** A regular file on disk. An audit may hold a million, so it keeps no closure. */
export class DiskFile implements StoredFile {
  readonly name: string;
  readonly size: number;
  readonly #path: string;
  readonly #onRead: InputOptions['onRead'];
  #reached = 0;

  /** @param name what reports call it. */
  constructor(path: string, size: number, { name = path, onRead }: { name?: string } & Pick<InputOptions, 'onRead'>) {
    this.name = name;
    this.size = size;
    this.#path = path;
    this.#onRead = onRead;
  }

  get read(): ReadRange {
    return (start, end) => this.#read(start, end);
  }

  async *#read(start: number, end = Infinity): AsyncGenerator<Uint8Array> {
    if (start >= end) return;
    await yieldIfDue();
    const small = this.size <= SMALL_FILE_BYTES ? readSmall(this.#path, this.size, start, end) : undefined;
    let offset = start;
    for await (const chunk of small ?? readBytes(this.#path, { start, end: end - 1 })) {
      yield chunk;
      const isNew = offset <= this.#reached && offset + chunk.length > this.#reached;
      offset += chunk.length;
      if (!isNew) continue;
      this.#onRead?.(offset - this.#reached);
      this.#reached = offset;
    }
  }
}

/** Reads a range of a file that had this size, or returns undefined if it has grown since. */
function readSmall(path: string, size: number, start: number, end: number): Uint8Array[] | undefined {
  const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(end, size + 1) - start));
  let [descriptor, length] = [-1, 0];
  try {
    descriptor = openSync(path, 'r');
    for (let read = 1; read > 0 && length < bytes.length; length += read)
      read = readSync(descriptor, bytes, length, bytes.length - length, start + length);
  } catch (cause) {
    throw fileError('read', path, cause);
  } finally {
    if (descriptor >= 0) closeSync(descriptor);
  }
  if (start + length > size) return undefined;
  return length > 0 ? [bytes.subarray(0, length)] : [];
}

async function* readBytes(path: string, range?: { start: number; end: number }): AsyncGenerator<Uint8Array> {
  // A read from the middle is for one file of an archive, which may be short.
  const highWaterMark = range?.start ? CHUNK_BYTES / 8 : CHUNK_BYTES;
  try {
    yield* path === STANDARD_INPUT ? process.stdin : createReadStream(path, { ...range, highWaterMark });
  } catch (cause) {
    throw fileError('read', path, cause);
  }
}

/** Returns a file's size on disk, or 0 for standard input. @throws if it is missing or is a folder. */
export async function inputSize(path: string): Promise<number> {
  return (await statInput(path))?.size ?? 0;
}

async function statInput(path: string): Promise<Stats | undefined> {
  if (path === STANDARD_INPUT) return undefined;
  const stats = await stat(path).catch((cause: unknown) => {
    throw fileError('read', path, cause);
  });
  if (stats.isDirectory()) throw wrongCall(`${path} is a folder, not a file of records; "anchorlog audit" takes one`);
  return stats;
}
