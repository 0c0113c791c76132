import { HASH_BYTES, parseUtf8 } from '../proofs/encoding.js';
import type { Range } from '../proofs/merkle/ranges.js';
import { MAX_PATH_HASHES } from '../proofs/tlog/proof-text.js';
import { ByteReader } from '../src/files/byte-reader.js';
import { badRequest } from '../src/service/http/problem.js';
import { readNumber } from '../src/store/keys.js';

export interface UploadHeader extends Range {
  origin: string;
}

export interface EntryPackage {
  leaves: Uint8Array[];
  path: Uint8Array[];
}

/** Reads the body of `add-entries` piece by piece. Each method gives undefined if the body ends first. */
export class UploadReader {
  readonly #reader: ByteReader;

  constructor(chunks: AsyncIterator<Uint8Array>) {
    // A lost connection or broken gzip is an upload that was interrupted: what came before it still counts.
    this.#reader = new ByteReader(() => chunks.next().catch(() => undefined));
  }

  async header(): Promise<UploadHeader | undefined> {
    const origin = await this.#sized();
    const range = origin && (await this.#bytes(16));
    // We hand out no tickets, so whatever this one holds is passed over.
    if (!origin || !range || !(await this.#sized())) return undefined;
    if (range.compare(range, 8, 16, 0, 8) > 0) throw badRequest('upload_start is greater than upload_end');
    return { origin: parseUtf8(origin, 'the origin'), start: readNumber(range, 0), end: readNumber(range, 8) };
  }

  async package(count: number): Promise<EntryPackage | undefined> {
    const leaves: Uint8Array[] = [];
    while (leaves.push(...this.#reader.takeSized(count - leaves.length)) < count) {
      const leaf = await this.#sized();
      if (!leaf) return undefined;
      leaves.push(leaf);
    }
    const hashCount = (await this.#bytes(1))?.[0];
    if (hashCount === undefined) return undefined;
    if (hashCount > MAX_PATH_HASHES) throw badRequest(`a package has more than ${MAX_PATH_HASHES} hashes`);
    const hashes = await this.#bytes(hashCount * HASH_BYTES);
    if (!hashes) return undefined;
    const path = Array.from({ length: hashCount }, (_, at) => hashes.subarray(at * HASH_BYTES, (at + 1) * HASH_BYTES));
    return { leaves, path };
  }

  async #sized(): Promise<Buffer | undefined> {
    const length = await this.#bytes(2);
    return length && this.#bytes(length.readUInt16BE());
  }

  #bytes(count: number): Promise<Buffer | undefined> {
    return this.#reader.take(count);
  }
}
