import { readdir, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Folder } from '../../proofs/audit.js';
import { fileError } from '../files/files.js';
import { diskFile } from '../files/records-input.js';
import { Unpacker } from '../packing/files.js';

/**
 * Lists every file in a folder and below it. A link to a folder is not followed, because it could form a loop or lead
 * to another export. An archive is listed as a folder, whether it is `folder` itself or a file in it.
 */
export async function listFolder(folder: string, encoding?: string): Promise<Folder> {
  const unpacker = new Unpacker(encoding);
  // If this fails, so does listing it, which gives the error.
  const root = await stat(folder).catch(() => undefined);
  if (root?.isFile()) {
    const archive = diskFile(resolve(folder), root.size, { name: folder });
    return { path: folder, files: await unpacker.archiveAsFolder(archive) };
  }

  const files: Folder['files'][number][] = [];
  const unlisted: { file: string; error: unknown }[] = [];

  async function enter(prefix: string): Promise<void> {
    const entries = await readdir(resolve(folder, prefix), { withFileTypes: true });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = prefix + entry.name;
      const fullPath = resolve(folder, path);
      try {
        const kind = await stat(fullPath);
        if (entry.isDirectory()) await enter(`${path}/`);
        else if (kind.isFile())
          for (const file of await unpacker.folderFiles(diskFile(fullPath, kind.size, { name: path })))
            files.push(file);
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
