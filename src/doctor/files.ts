import { createReadStream } from 'node:fs';
import { readdir, stat, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { messageOf } from '../../proofs/errors.js';
import type { LogConfig } from '../log/config.js';
import { readDatabaseUrl, STORE_FOLDER } from '../service/engine.js';
import { failed, ok, unchecked, warning, type Check } from './check.js';

const BACKUP_START = 'anchorlog/backup/';
/** A daily backup, with some slack. */
const MAX_BACKUP_HOURS = 26;

const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6).toLocaleString('en-US')} MB`;

/** A file may go while this looks, as the store merges its own. */
async function filesIn(folder: string): Promise<{ path: string; size: number; mtimeMs: number }[]> {
  const paths = (await readdir(folder)).map((name) => join(folder, name));
  const found = await Promise.all(paths.map((path) => stat(path).catch(() => undefined)));
  return found.flatMap((stats, at) =>
    stats?.isFile() ? { path: paths[at]!, size: stats.size, mtimeMs: stats.mtimeMs } : [],
  );
}

export async function checkDisk(folder: string, { disk_reserve_bytes: reserve }: LogConfig): Promise<Check> {
  try {
    if (await readDatabaseUrl(folder))
      return unchecked('disk', 'the store is in PostgreSQL', "Watch that server's disk.");
    const store = join(folder, STORE_FOLDER);
    const [files, { bavail, bsize }] = await Promise.all([filesIn(store), statfs(store)]);
    const [used, free] = [files.reduce((sum, { size }) => sum + size, 0), bavail * bsize];
    const detail = `the store takes ${megabytes(used)}, and ${megabytes(free)} is free`;
    if (free < reserve)
      return failed('disk', detail, `Free more than ${megabytes(reserve)}. Until then, writes are refused.`);
    // Heavy writers are refused below the first, and `fsck` needs the second.
    const wanted = Math.max(4 * reserve, 2 * used);
    return free < wanted ? warning('disk', detail, `Keep ${megabytes(wanted)} free.`) : ok('disk', detail);
  } catch (error) {
    return failed('disk', messageOf(error), 'Mount the store. If it is lost, see "anchorlog recover".');
  }
}

export async function checkBackups(folder: string | undefined): Promise<Check> {
  if (folder === undefined) return unchecked('backups', 'their folder is not known', 'Give --backups.');
  const advice = 'Run "anchorlog backup" every day.';
  try {
    const files = (await filesIn(folder)).filter(({ path }) => !path.endsWith('.partial'));
    for (const { path, mtimeMs } of files.sort((a, b) => b.mtimeMs - a.mtimeMs)) {
      if ((await text(createReadStream(path, { end: BACKUP_START.length - 1 }))) !== BACKUP_START) continue;
      const hours = Math.max(0, Math.floor((Date.now() - mtimeMs) / 3_600_000));
      const detail = `the newest, ${path}, is ${hours} h old; only "anchorlog restore" shows that it is sound`;
      return hours < MAX_BACKUP_HOURS ? ok('backups', detail) : warning('backups', detail, advice);
    }
    return failed('backups', `${folder} holds none`, advice);
  } catch (error) {
    return failed('backups', messageOf(error), advice);
  }
}
