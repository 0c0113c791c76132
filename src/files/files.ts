// This folder reads and writes the files that users handle: keys, tokens, policies, JSON settings and chain records.
// This file has the basic operations, and most of the others handle one kind of file. A file that is read into memory
// has a size limit, an error names its file, and a file is replaced atomically.

import { createReadStream, statSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import getRawBody from 'raw-body';
import writeFileAtomic from 'write-file-atomic';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';

export const OWNER_ONLY = 0o600;

const SECRET =
  /"(key|seed|ssh_key|secret_access_key)"\s*:|PRIVATE KEY-----|alog1_[\w-]{43}|[A-Za-z0-9+/]{43}=\s*$|^[0-9a-f]{64}\s*$/;

/** Returns the system's description of an error, such as "no such file or directory", without Node's code and call. */
export function systemCause(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}

/** Whether a text that should name a file is a key, a token or credentials, as `"$(cat FILE)"` would give. */
export function looksLikeSecret(text: string): boolean {
  return SECRET.test(text);
}

export function fileError(action: string, path: string, cause: unknown): AnchorlogError {
  const code = (cause as NodeJS.ErrnoException).code === 'ENOENT' ? 'no-file' : 'file-error';
  const shown = looksLikeSecret(path) ? "a file whose name looks like a secret (give the file's path)" : path;
  return new AnchorlogError(code, `cannot ${action} ${shown}: ${systemCause(cause)}`, { cause });
}

/** Reads a whole file into memory. @throws `no-file`, `file-error`, or `malformed` if it has over `limit` bytes. */
export async function readSmallFile(path: string, limit: number): Promise<Buffer> {
  const stream = createReadStream(path);
  try {
    return await getRawBody(stream, { limit });
  } catch (cause) {
    if ((cause as { status?: number }).status !== 413) throw fileError('read', path, cause);
    throw new AnchorlogError('malformed', `${path} is longer than the limit of ${limit} bytes`);
  } finally {
    stream.destroy();
  }
}

/** Runs `parse`, and puts the file's path before the message of any `AnchorlogError` that it throws. */
export function withPathInErrors<T>(path: string, parse: () => T): T {
  try {
    return parse();
  } catch (cause) {
    if (!(cause instanceof AnchorlogError)) throw cause;
    throw new AnchorlogError(cause.code, `${path}: ${cause.message}`, { cause });
  }
}

export function isSameFile(...paths: [string, string]): boolean {
  const [one, other] = paths.map((path) => statSync(path, { throwIfNoEntry: false }));
  return one !== undefined && one.dev === other?.dev && one.ino === other.ino;
}

/** Flushes a file or a folder to disk. A new or renamed file survives a power cut only once its folder is synced. */
export async function syncPath(path: string): Promise<void> {
  const handle = await open(path);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Creates a file, and never overwrites one. The content and the folder's entry are on disk when this returns. */
export async function createFile(path: string, content: string, mode = 0o644): Promise<void> {
  try {
    await writeFile(path, content, { flag: 'wx', mode, flush: true });
    await syncPath(dirname(path));
  } catch (cause) {
    throw fileError('create', path, cause);
  }
}

/** Writes a file atomically: a reader sees the old content or the new, never a part. The folder is not synced. */
export async function replaceFile(path: string, content: string | Buffer, mode?: number): Promise<void> {
  try {
    await writeFileAtomic(path, content, { mode });
  } catch (cause) {
    throw fileError('write', path, cause);
  }
}
