// What `#leaf-cache` resolves to on Node: the entry bundles that scans have fetched, one in each file. Nothing in it is
// trusted, since a scan hashes every leaf again, and no failure to use it is an error.

import { createHash, randomUUID } from 'node:crypto';
import {
  closeSync,
  constants,
  fstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { LeafCache } from '../../proofs/tlog/tile-reader.js';

const CHECKSUM_BYTES = 4;
/** A little more than 256 of the longest leaves. */
const MAX_FILE_BYTES = 17 * 1024 * 1024;

/** @param log any text that tells this log from others. */
export function openLeafCache(log: string): LeafCache | undefined {
  const { ANCHORLOG_CACHE, XDG_CACHE_HOME } = process.env;
  const base = ANCHORLOG_CACHE || quietly(() => join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'anchorlog'));
  if (!base) return undefined;
  const folder = join(base, 'leaves-v1', createHash('sha256').update(log).digest('hex'));
  // With the checksum, a damaged file costs one request. Without it, only the root would show that some file is wrong.
  const checksumOf = (index: number, bundle: Uint8Array): number => crc32(bundle, crc32(String(index)));
  let hasFolder = false;
  return {
    get: (index) =>
      quietly(() => {
        const file = readPlainFile(join(folder, String(index)));
        const bundle = file?.subarray(CHECKSUM_BYTES);
        return bundle && file!.readUInt32BE() === checksumOf(index, bundle) ? bundle : undefined;
      }),
    set(index, bundle) {
      const checksum = Buffer.alloc(CHECKSUM_BYTES);
      checksum.writeUInt32BE(checksumOf(index, bundle));
      // A rename replaces a link that someone has put there, where a write would follow it.
      const unfinished = join(folder, `${randomUUID()}.partial`);
      const isSaved = quietly(() => {
        if (!hasFolder) mkdirSync(folder, { recursive: true, mode: 0o700 });
        writeFileSync(unfinished, Buffer.concat([checksum, bundle]), { flag: 'wx' });
        renameSync(unfinished, join(folder, String(index)));
        return true;
      });
      hasFolder = isSaved === true;
      if (!isSaved) quietly(() => rmSync(unfinished));
    },
  };
}

function readPlainFile(path: string): Buffer | undefined {
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const found = fstatSync(descriptor);
    return found.isFile() && found.size <= MAX_FILE_BYTES ? readFileSync(descriptor) : undefined;
  } finally {
    closeSync(descriptor);
  }
}

function quietly<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
