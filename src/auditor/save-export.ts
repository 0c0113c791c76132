import { createWriteStream, existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { AnchorlogError, wrongCall } from '../../proofs/errors.js';
import type { Exported, ExportWriter } from '../client/export.js';
import { RecordsClient } from '../client/records.js';
import { fileError } from '../files/files.js';

/** Saves a tenant's hosted chains and a bundle into a new or empty folder. */
export async function saveExport(
  client: RecordsClient,
  folder: string,
  options: { nonce?: string },
): Promise<Exported> {
  if (existsSync(folder) && (await readdir(folder).catch(() => [folder])).length > 0) {
    throw wrongCall(`${folder} is not an empty folder, and an export never overwrites`);
  }

  // Write to a temporary folder and rename it at the end, so that a partial export is never taken for a whole one.
  const partial = await mkdir(dirname(resolve(folder)), { recursive: true })
    .then(() => mkdtemp(`${resolve(folder)}.partial-`))
    .catch((cause: unknown) => Promise.reject(fileError('create', folder, cause)));
  const write: ExportWriter = (name, bytes) =>
    pipeline(bytes, createWriteStream(join(partial, name), { flags: 'wx', flush: true }));
  return client
    .export(write, options)
    .then((exported) => rename(partial, folder).then(() => exported))
    .catch(async (error: unknown) => {
      await rm(partial, { recursive: true, force: true });
      throw error instanceof AnchorlogError ? error : fileError('write', folder, error);
    });
}
