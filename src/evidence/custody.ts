import { readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { systemCause } from '../files/files.js';
import type { LogConfig } from '../log/config.js';
import { KEY_FILE, NEXT_KEY_FILE, OPERATOR_TOKEN_FILE } from '../log/folder.js';
import { DATABASE_FILE } from '../service/engine.js';

/** Of a file that holds a secret. It is never opened for this. */
export interface Custody {
  holds: string;
  /** Its name, without its folder. */
  file: string;
  /** Why it could not be looked at, if so. The other fields are then null. */
  problem: string | null;
  in_log_folder: boolean | null;
  /** In octal. Null on Windows, which has no such bits. */
  mode: string | null;
  owner_only: boolean | null;
}

async function custodyOf(folder: string, holds: string, path: string): Promise<Custody> {
  const file = basename(path);
  try {
    // Where a link leads is where the secret is.
    const within = relative(await realpath(folder), await realpath(path));
    const in_log_folder = within.split(sep)[0] !== '..' && !isAbsolute(within);
    const bits = process.platform === 'win32' ? null : (await stat(path)).mode & 0o777;
    const mode = bits?.toString(8).padStart(4, '0') ?? null;
    return { holds, file, problem: null, in_log_folder, mode, owner_only: bits === null ? null : !(bits & 0o077) };
  } catch (cause) {
    return { holds, file, problem: systemCause(cause), in_log_folder: null, mode: null, owner_only: null };
  }
}

export const MASTER_KEY = 'The master key of hosted records';
export const OPERATOR_TOKEN = "The operator's token";

/** Without the config, the files that it names are left out. */
export async function readCustody(folder: string, config: LogConfig | null): Promise<Custody[]> {
  const listed = async (place: string, holds: string, matches: (name: string) => boolean): Promise<string[][]> =>
    (await readdir(place))
      .filter(matches)
      .sort()
      .map((name) => [holds, join(place, name)]);
  const ifThere = (holds: string, file: string): Promise<string[][]> => listed(folder, holds, (name) => name === file);
  const named = (holds: string, path?: string): string[][] => (path ? [[holds, resolve(folder, path)]] : []);

  const master = config && resolve(folder, config.master_key_file);
  const isRetiredMaster = (name: string): boolean => name.startsWith(`${basename(master!)}.retired-`);
  const secrets = [
    ...named("The log's signing key", KEY_FILE),
    ...(await ifThere('The signing key that is to follow it', NEXT_KEY_FILE)),
    ...(await listed(folder, 'A retired signing key', (name) => /^log\.retired-.*\.key$/.test(name))),
    ...named(MASTER_KEY, config?.master_key_file),
    // If that folder cannot be listed, the row of the master key says why.
    ...(master ? await listed(dirname(master), 'A retired master key', isRetiredMaster).catch(() => []) : []),
    ...(await ifThere(OPERATOR_TOKEN, OPERATOR_TOKEN_FILE)),
    ...(await ifThere("The database's URL, with any password", DATABASE_FILE)),
    ...named('The TLS key', config?.tls?.key_file),
    ...named("The bucket's credentials", config?.bucket?.credentials_file),
  ];
  return Promise.all(secrets.map(([holds, path]) => custodyOf(folder, holds!, path!)));
}
