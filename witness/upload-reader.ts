import { HASH_BYTES, parseUtf8 } from '../proofs/encoding.js';
import type { Range } from '../proofs/merkle/ranges.js';
import { MAX_PATH_HASHES } from '../proofs/tlog/proof-text.js';
import { ByteReader } from '../src/files/byte-reader.js';
import { badRequest } from '../src/service/http/problem.js';
import { readNumber } from '../src/store/keys.js';

export interface UploadHeader extends Range {
  origin: string;
  ticket: Buffer;
}

export interface EntryPackage {
  leaves: Uint8Array[];
  path: Uint8Array[];
}

/** Reads the body of `add-entries` piece by piece. Each method returns undefined if the body ends first. */
export class UploadReader {
  readonly #reader: ByteReader;

  constructor(chunks: AsyncIterator<Uint8Array>) {
    // Treat a lost connection or broken gzip as the end of the body, so that the packages before it still count.
    this.#reader = new ByteReader(() => chunks.next().catch(() => undefined));
  }

  async header(): Promise<UploadHeader | undefined> {
    const origin = await this.#readLengthPrefixed();
    const range = origin && (await this.#readBytes(16));
    const ticket = range && (await this.#readLengthPrefixed());
    if (!origin || !range || !ticket) return undefined;
    if (range.compare(range, 8, 16, 0, 8) > 0) throw badRequest('upload_start is greater than upload_end');
    return { origin: parseUtf8(origin, 'the origin'), start: readNumber(range, 0), end: readNumber(range, 8), ticket };
  }

  async package(count: number): Promise<EntryPackage | undefined> {
    const leaves: Uint8Array[] = [];
    // Take the leaves that are already buffered all at once, and wait only for one that is not.
    while (leaves.push(...this.#reader.takeLengthPrefixed(count - leaves.length)) < count) {
      const leaf = await this.#readLengthPrefixed();
      if (!leaf) return undefined;
      leaves.push(leaf);
    }
    const hashCount = (await this.#readBytes(1))?.[0];
    if (hashCount === undefined) return undefined;
    if (hashCount > MAX_PATH_HASHES) throw badRequest(`a package has more than ${MAX_PATH_HASHES} hashes`);
    const hashes = await this.#readBytes(hashCount * HASH_BYTES);
    if (!hashes) return undefined;
    const path = Array.from({ length: hashCount }, (_, at) => hashes.subarray(at * HASH_BYTES, (at + 1) * HASH_BYTES));
    return { leaves, path };
  }

  async #readLengthPrefixed(): Promise<Buffer | undefined> {
    const length = await this.#readBytes(2);
    return length && this.#readBytes(length.readUInt16BE());
  }

  #readBytes(count: number): Promise<Buffer | undefined> {
    return this.#reader.take(count);
  }
}
