import { lstatSync, mkdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { AnchorlogError } from '../../proofs/errors.js';

/**
 * The socket on which a chain file's gateway serves `mcp` and `hook`. It is named after the inode of the recorder's
 * folder, so every path to a file leads to one socket, and a folder that is made anew gets another. It is not in that
 * folder, whose path may be too long for a socket, and which people copy and hand to auditors.
 * @throws `ENOENT` if the chain has no files yet.
 */
export function socketOf(file: string): string {
  const { dev, ino } = statSync(`${realpathSync(file)}.recorder`, { bigint: true });
  return process.getuid
    ? join(socketFolder(process.getuid()), `${dev}-${ino}`)
    : `\\\\.\\pipe\\anchorlog-${dev}-${ino}`;
}

/** TMPDIR is not used, because it differs between the programs of one user. */
function socketFolder(user: number): string {
  const folder = join(process.env.ANCHORLOG_SOCKET_DIR || '/tmp', `anchorlog-${user}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const found = lstatSync(folder);
  if (found.isDirectory() && found.uid === user && (found.mode & 0o077) === 0) return folder;
  throw new AnchorlogError('file-error', `${folder} is open to another user: remove it, or set ANCHORLOG_SOCKET_DIR`);
}
