import { X509Certificate } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, readFile, stat, statfs } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../../proofs/errors.js';
import type { LogConfig } from '../log/config.js';
import { readDatabaseUrl, STORE_FOLDER } from '../service/engine.js';
import { failed, ok, unchecked, warning, type Check } from './check.js';

const BACKUP_START = 'anchorlog/backup/';
const BACKUP_START_BYTES = 2 * 1024 * 1024;
const MIN_CERTIFICATE_DAYS = 14;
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

export async function checkBackups(folder: string | undefined, vkeys: readonly string[]): Promise<Check> {
  if (folder === undefined) return unchecked('backups', 'their folder is not known', 'Give --backups.');
  const advice = 'Run "anchorlog backup" every day.';
  try {
    const files = (await filesIn(folder)).filter(({ path }) => !path.endsWith('.partial'));
    for (const { path, mtimeMs } of files.sort((a, b) => b.mtimeMs - a.mtimeMs)) {
      // The policy, which names the log, comes near the start.
      const start = await text(createReadStream(path, { end: BACKUP_START_BYTES }));
      if (!start.startsWith(BACKUP_START) || !vkeys.some((vkey) => start.includes(vkey))) continue;
      const hours = Math.max(0, Math.floor((Date.now() - mtimeMs) / 3_600_000));
      const detail = `the newest, ${path}, is ${hours} h old; only "anchorlog restore" shows that it is sound`;
      return hours < MAX_BACKUP_HOURS ? ok('backups', detail) : warning('backups', detail, advice);
    }
    return failed('backups', `${folder} holds none of this log`, advice);
  } catch (error) {
    return failed('backups', messageOf(error), advice);
  }
}

export async function checkCertificate(folder: string, tls: NonNullable<LogConfig['tls']>): Promise<Check> {
  try {
    const [cert, key] = await Promise.all([
      readFile(resolve(folder, tls.cert_file)),
      readFile(resolve(folder, tls.key_file)),
    ]);
    createSecureContext({ cert, key });
    const days = Math.floor((Date.parse(new X509Certificate(cert).validTo) - Date.now()) / 86_400_000);
    const advice = 'Renew it, and send the log SIGHUP.';
    if (days < 0) return failed('certificate', 'it has expired', advice);
    const detail = `it expires in ${days} days`;
    return days < MIN_CERTIFICATE_DAYS ? warning('certificate', detail, advice) : ok('certificate', detail);
  } catch (error) {
    return failed('certificate', messageOf(error), 'Mend "tls" in config.json, or the log will not start.');
  }
}
