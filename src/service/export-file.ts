import { createHash } from 'node:crypto';
import { z } from 'zod';
import { NONCE_PATTERN } from '../../proofs/anchor/nonce.js';
import { parseUtf8 } from '../../proofs/encoding.js';
import { malformed } from '../../proofs/errors.js';
import { parseStrictJson } from '../../proofs/json/strict.js';
import { openByteReader } from '../files/byte-reader.js';
import { parseWith } from '../files/schema.js';

// The export file, which carries a checkpoint and leaves from a log to a witness that it cannot reach. It consists of a
// header line, length-prefixed parts (a JSON head, each upload, and an empty part), and the SHA-256 of all that.

const HEADER = Buffer.from('anchorlog/export/v1\n');
const DIGEST_BYTES = 32;

/** The limit on one part. An upload ends with the package that takes it past 2 MiB, and a package can be 16 MiB. */
export const MAX_PART_BYTES = 20 * 1024 * 1024;

const headSchema = z.strictObject({
  nonce: z.string().regex(NONCE_PATTERN),
  checkpoint: z.string(),
  /** A consistency proof from each size that the witness may be at. */
  proofs: z.array(z.strictObject({ old: z.int().min(0), path: z.array(z.string()) })),
});

export type ExportHead = z.output<typeof headSchema>;

export function parseExportHead(bytes: Uint8Array): ExportHead {
  return parseWith(headSchema, parseStrictJson(parseUtf8(bytes, 'the export'), 'the export'), 'the export');
}

/** Encodes an export. Each of the `uploads` is the body of an `add-entries` request. */
export async function* exportBytes(head: ExportHead, uploads: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const digest = createHash('sha256').update(HEADER);
  yield HEADER;
  for (const parts of [[Buffer.from(JSON.stringify(head))], uploads, [Buffer.of()]]) {
    for await (const part of parts) {
      const length = Buffer.alloc(4);
      length.writeUInt32BE(part.length);
      digest.update(length).update(part);
      yield Buffer.concat([length, part]);
    }
  }
  yield digest.digest();
}

/**
 * Yields an export's head and then each upload.
 * @throws `malformed` if the file is damaged or incomplete. The digest is at the end, so this may come after every part
 * was yielded.
 */
export async function* readExport(path: string): AsyncGenerator<Buffer> {
  const { reader, close } = openByteReader(path);
  const damaged = (): Error => malformed(`${path} is cut short or damaged`);
  try {
    const start = await reader.take(HEADER.length);
    if (!start?.equals(HEADER)) throw malformed(`${path} is not an export that this release reads`);
    const digest = createHash('sha256').update(start);
    for (;;) {
      const length = await reader.take(4);
      const part = length && length.readUInt32BE() <= MAX_PART_BYTES && (await reader.take(length.readUInt32BE()));
      if (!length || !part) throw damaged();
      digest.update(length).update(part);
      if (part.length === 0) break;
      yield part;
    }
    if (!(await reader.take(DIGEST_BYTES))?.equals(digest.digest()) || (await reader.take(1))) throw damaged();
  } finally {
    close();
  }
}
