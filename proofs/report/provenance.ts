import { sha256Stream } from '#hash';
import { toHex } from '../encoding.js';
import type { ByteStream } from '../profiles/profile.js';
import { formatVkey } from '../tlog/keys.js';
import { logKeys } from '../tlog/policy.js';
import type { Question } from '../verdict/inputs.js';
import type { Provenance } from './report.js';

type Input = Provenance['inputs'][number];

/** How a file was handed over. */
export interface Packing {
  /** Whether its text is unpacked or converted as it is read, and so is not the bytes that are stored. */
  isConverted: boolean;
  /** The archive that was handed over with the file in it. Its files share one object. */
  archive?: { name: string; stored: () => ByteStream };
}

/** Hashes a file as it is read, so that the report identifies the very bytes that were checked. */
export class HashedFile {
  readonly packing: Packing | undefined;
  readonly #name: string | null;
  readonly #stored: (() => ByteStream) | undefined;
  #input: Input | undefined;

  /** @param stored opens the file as it is stored, in case it is compressed or is not read to its end. */
  constructor(name: string | null, stored?: () => ByteStream, packing?: Packing) {
    this.packing = packing;
    this.#name = name;
    this.#stored = stored;
  }

  /** Passes the bytes on, and hashes them on the way. A compressed file is hashed as stored, in `describe`, instead. */
  through(bytes: ByteStream): ByteStream {
    const isPacked = this.#stored !== undefined && (this.packing?.isConverted || /\.gz$/i.test(this.#name ?? ''));
    return isPacked ? bytes : this.#hashing(bytes);
  }

  /** The file's entry in the report. If it has not been hashed to its end yet, this reads the stored file. */
  async describe(): Promise<Input> {
    if (!this.#input && this.#stored) {
      const chunks = this.#hashing(this.#stored());
      // Ignore a read error here: the verdict already reports it.
      while (!(await chunks.next().catch(() => ({ done: true }))).done);
    }
    return this.#input ?? { file: this.#name, bytes: null, sha256: null };
  }

  async *#hashing(bytes: ByteStream): AsyncGenerator<Uint8Array> {
    const hash = sha256Stream();
    let length = 0;
    for await (const chunk of bytes) {
      yield chunk;
      hash.update(chunk);
      length += chunk.length;
    }
    this.#input = { file: this.#name, bytes: length, sha256: toHex(hash.digest()) };
  }
}

/** Collects what a later reader of the report needs: the time, the files' hashes and the keys that were trusted. */
export async function collectProvenance(
  question: Question | undefined,
  files: readonly HashedFile[],
): Promise<Provenance> {
  const inputs: Input[] = [];
  const archives = new Set<Packing['archive']>();
  for (const file of files) {
    const archive = file.packing?.archive;
    if (archive && !archives.has(archive)) inputs.push(await new HashedFile(archive.name, archive.stored).describe());
    archives.add(archive);
    inputs.push(await file.describe());
  }
  if (!question) return { checked_at: Math.floor(Date.now() / 1000), inputs, keys: null };
  const { policy, origin, now } = question;
  const witnesses = Object.fromEntries(policy.witnesses.map(({ name, key }) => [name, formatVkey(key)]));
  const group = (name: string): string => {
    const { threshold, members } = policy.groups.find((one) => one.name === name) ?? {};
    return members ? `${threshold} of (${members.map(group).join(', ')})` : name;
  };
  const keys = { log: logKeys(policy, origin).map(formatVkey), witnesses, quorum: group(policy.quorum) };
  return { checked_at: now, inputs, keys };
}
