import { existsSync } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { z } from 'zod';
import { systemCause } from '../files/files.js';
import { readJsonFile } from '../files/json-file.js';
import { isOpenToOthers } from '../files/key-file.js';
import type { LogConfig } from '../log/config.js';
import { KEY_FILE, logFilePath, NEXT_KEY_FILE, OPERATOR_TOKEN_FILE } from '../log/folder.js';
import { DATABASE_FILE } from '../service/engine.js';

/** Where a file with a secret is kept, and who can access it. Nothing secret is taken from it. */
export interface Custody {
  /** Which secret the file holds, in words. */
  holds: string;
  /** The file's name, without its folder. */
  file: string;
  /** Why the file could not be examined, or null. If it is set, the fields below are null. */
  problem: string | null;
  in_log_folder: boolean | null;
  /** The permission bits in octal. Null on Windows, which has none. */
  mode: string | null;
  owner_only: boolean | null;
}

/** Whether a server would refuse a key file of this mode. */
export function isOpen({ mode }: Pick<Custody, 'mode'>): boolean {
  return mode !== null && isOpenToOthers(parseInt(mode, 8));
}

async function inspectSecretFile(folder: string, holds: string, path: string): Promise<Custody> {
  const file = basename(path);
  try {
    // Resolve symbolic links, because the secret is wherever the link leads.
    const relativePath = relative(await realpath(folder), await realpath(path));
    const in_log_folder = relativePath.split(sep)[0] !== '..' && !isAbsolute(relativePath);
    const bits = process.platform === 'win32' ? null : (await stat(path)).mode & 0o777;
    const mode = bits?.toString(8).padStart(4, '0') ?? null;
    return { holds, file, problem: null, in_log_folder, mode, owner_only: bits === null ? null : !(bits & 0o077) };
  } catch (cause) {
    return { holds, file, problem: systemCause(cause), in_log_folder: null, mode: null, owner_only: null };
  }
}

/** Reads only whether the file names a key in ssh-agent. If it cannot be read, its row says why. */
async function describeKeyFile(path: string, key: string): Promise<string> {
  return readJsonFile(path, z.object({ ssh_key: z.string() })).then(
    () => `${key} is in ssh-agent; this file holds the seed of the tenants' keys`,
    () => key,
  );
}

export const MASTER_KEY = 'The master key of hosted records';
export const OPERATOR_TOKEN = "The operator's token";

/** Describes each of the log's secret files. If `config` is null, the files that it would name are left out. */
export async function readCustody(folder: string, config: LogConfig | null): Promise<Custody[]> {
  const listMatching = async (
    directory: string,
    holds: string,
    matches: (name: string) => boolean,
  ): Promise<string[][]> =>
    (await readdir(directory))
      .filter(matches)
      .sort()
      .map((name) => [holds, join(directory, name)]);
  const ifPresent = (holds: string, file: string): Promise<string[][]> =>
    listMatching(folder, holds, (name) => name === file);
  const named = (holds: string, path?: string): string[][] => (path ? [[holds, resolve(folder, path)]] : []);

  const key = resolve(logFilePath(folder, KEY_FILE));
  const nextKey = resolve(logFilePath(folder, NEXT_KEY_FILE));
  const master = config && resolve(folder, config.master_key_file);
  const isRetiredMaster = (name: string): boolean => name.startsWith(`${basename(master!)}.retired-`);
  const secrets = [
    ...named(await describeKeyFile(key, "The log's signing key"), key),
    ...(existsSync(nextKey)
      ? named(await describeKeyFile(nextKey, 'The signing key that is to follow it'), nextKey)
      : []),
    ...(await listMatching(folder, 'A retired signing key', (name) => /^log\.retired-.*\.key$/.test(name))),
    ...named(MASTER_KEY, config?.master_key_file),
    // If that folder cannot be listed, the row of the master key says why.
    ...(master ? await listMatching(dirname(master), 'A retired master key', isRetiredMaster).catch(() => []) : []),
    ...(await ifPresent(OPERATOR_TOKEN, OPERATOR_TOKEN_FILE)),
    ...(await ifPresent("The database's URL, with any password", DATABASE_FILE)),
    ...named('The TLS key', config?.tls?.key_file),
    ...named("The bucket's credentials", config?.bucket?.credentials_file),
  ];
  return Promise.all(secrets.map(([holds, path]) => inspectSecretFile(folder, holds!, path!)));
}
