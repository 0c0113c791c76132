import { readdir, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Folder } from '../../proofs/audit.js';
import { fileError } from '../files/files.js';
import { readInput, readRawFile } from '../files/records-input.js';

/**
 * Lists every file in a folder and below it. A link to a folder is not followed, because it could form a loop or lead
 * to another export.
 */
export async function listFolder(folder: string): Promise<Folder> {
  const files: Folder['files'][number][] = [];
  const unlisted: { file: string; error: unknown }[] = [];

  async function enter(prefix: string): Promise<void> {
    const entries = await readdir(resolve(folder, prefix), { withFileTypes: true });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = prefix + entry.name;
      const fullPath = resolve(folder, path);
      try {
        const kind = entry.isSymbolicLink() ? await stat(fullPath) : entry;
        if (entry.isDirectory()) await enter(`${path}/`);
        else if (kind.isFile())
          files.push({ path, open: () => readInput(fullPath), stored: () => readRawFile(fullPath) });
        else if (kind.isDirectory()) unlisted.push({ file: path, error: 'it is a link to a folder' });
        else unlisted.push({ file: path, error: 'it is not a regular file' });
      } catch (cause) {
        unlisted.push({ file: path, error: fileError('read', path, cause) });
      }
    }
  }

  await enter('').catch((cause: unknown) => {
    throw fileError('read the folder', folder, cause);
  });
  return { path: folder, files, unlisted };
}
