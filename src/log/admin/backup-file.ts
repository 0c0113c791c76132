import { createHash } from 'node:crypto';
import { malformed } from '../../../proofs/errors.js';
import { openByteReader } from '../../files/byte-reader.js';
import type { Entry, Store } from '../../store/store.js';

const HEADER = Buffer.from('anchorlog/backup/v1\n');
const KINDS = { file: 0x66, entry: 0x73, end: 0x65 } as const;
const FRAME_HEADER_BYTES = 9;
const MAX_FRAME_BYTES = 64 * 1024 * 1024;
const CHUNK_BYTES = 1024 * 1024;

/** One part of a backup: a file of the log's folder, with its name as the key, or an entry of the store. */
export interface Frame extends Entry {
  kind: 'file' | 'entry';
}

function frameParts(kind: keyof typeof KINDS, { key, value }: Entry): Buffer[] {
  const header = Buffer.alloc(FRAME_HEADER_BYTES, KINDS[kind]);
  header.writeUInt32BE(key.length, 1);
  header.writeUInt32BE(value.length, 5);
  return [header, key, value];
}

/** Encodes every entry of the store as a frame. It reads one snapshot, so the log can keep writing meanwhile. */
export async function* storeFrames(store: Store): AsyncGenerator<Buffer> {
  const parts: Buffer[] = [];
  let bytes = 0;
  for await (const entry of store.entries()) {
    parts.push(...frameParts('entry', entry));
    bytes += entry.key.length + entry.value.length;
    if (bytes < CHUNK_BYTES) continue;
    yield Buffer.concat(parts.splice(0));
    bytes = 0;
  }
  yield Buffer.concat(parts);
}

/** Encodes a whole backup: the header, the folder's files, the store's frames, and a digest of all that. */
export async function* backupBytes(
  files: readonly Entry[],
  frames: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const digest = createHash('sha256');
  for (const chunks of [[HEADER, ...files.flatMap((file) => frameParts('file', file))], frames]) {
    for await (const chunk of chunks) {
      digest.update(chunk);
      yield chunk;
    }
  }
  yield Buffer.concat(frameParts('end', { key: Buffer.of(), value: digest.digest() }));
}

/**
 * Yields the frames of a backup. The digest comes last, so the frames must not be trusted until this has finished.
 * @throws `malformed` if the file is damaged or incomplete.
 */
export async function* readBackup(path: string): AsyncGenerator<Frame> {
  const { reader, close } = openByteReader(path, CHUNK_BYTES);
  const damaged = (): Error => malformed(`${path} is cut short or damaged`);
  try {
    const start = await reader.take(HEADER.length);
    if (!start?.equals(HEADER)) throw malformed(`${path} is not a backup that this release reads`);
    const digest = createHash('sha256').update(start);
    for (;;) {
      const header = await reader.take(FRAME_HEADER_BYTES);
      const length = header ? header.readUInt32BE(1) + header.readUInt32BE(5) : Infinity;
      const body = length <= MAX_FRAME_BYTES ? await reader.take(length) : undefined;
      if (!header || !body) throw damaged();
      if (header[0] === KINDS.end) {
        if (!body.equals(digest.digest()) || (await reader.take(1))) throw damaged();
        return;
      }
      digest.update(header).update(body);
      const split = header.readUInt32BE(1);
      yield {
        kind: header[0] === KINDS.file ? 'file' : 'entry',
        key: body.subarray(0, split),
        value: body.subarray(split),
      };
    }
  } finally {
    close();
  }
}
