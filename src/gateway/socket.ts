import { randomBytes } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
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

/**
 * The token that a chain's gateway makes for itself. It is kept beside the socket, because a program that is running
 * would otherwise lose all that it sends after the gateway's restart. The caller must have the chain's lock.
 */
export function tokenOf(file: string): string {
  const token = randomBytes(24).toString('hex');
  if (!process.getuid) return token;
  // A new folder may get the inode of one that was deleted, and must not get its token.
  const path = `${socketOf(file)}-${statSync(`${realpathSync(file)}.recorder`, { bigint: true }).birthtimeNs}.token`;
  const kept = existsSync(path) ? readFileSync(path, 'utf8') : '';
  if (kept.length === token.length) return kept;
  writeFileSync(path, token, { mode: 0o600 });
  return token;
}

/** TMPDIR is not used, because it differs between the programs of one user. */
function socketFolder(user: number): string {
  const folder = join(process.env.ANCHORLOG_SOCKET_DIR || '/tmp', `anchorlog-${user}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const found = lstatSync(folder);
  if (found.isDirectory() && found.uid === user && (found.mode & 0o077) === 0) return folder;
  throw new AnchorlogError('file-error', `${folder} is open to another user: remove it, or set ANCHORLOG_SOCKET_DIR`);
}
