import { statSync } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, relative, resolve, sep } from 'node:path';
import type { Folder } from '../../proofs/audit.js';
import { fileError } from '../files/files.js';
import { DiskFile } from '../files/records-input.js';
import { yieldIfDue } from '../files/yield-if-due.js';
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
    const archive = new DiskFile(resolve(folder), root.size, { name: folder });
    return { path: folder, files: await unpacker.archiveAsFolder(archive) };
  }

  const files: Folder['files'][number][] = [];
  const unlisted: { file: string; error: unknown }[] = [];

  async function enter(prefix: string): Promise<void> {
    const base = join(resolve(folder, prefix), sep);
    const entries = await readdir(base, { withFileTypes: true });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = prefix + entry.name;
      // `resolve` would build a string that takes several times the memory.
      const fullPath = base + entry.name;
      try {
        await yieldIfDue();
        const kind = statSync(fullPath);
        if (entry.isDirectory()) await enter(`${path}/`);
        else if (kind.isFile()) {
          const target = entry.isSymbolicLink()
            ? relative(await realpath(folder), await realpath(fullPath))
            : undefined;
          for (const file of await unpacker.folderFiles(new DiskFile(fullPath, kind.size, { name: path }))) {
            if (target !== undefined && file.path === path) file.linksTo = target.replaceAll(sep, '/');
            files.push(file);
          }
        } else if (kind.isDirectory()) unlisted.push({ file: path, error: 'it is a link to a folder' });
        else unlisted.push({ file: path, error: 'it is not a regular file' });
      } catch (cause) {
        unlisted.push({ file: path, error: fileError('read', path, cause) });
      }
    }
  }

  await enter('').catch((cause: unknown) => {
    throw fileError('read the folder', folder, cause);
  });
  const absent = new Set(files.flatMap(({ linksTo }) => linksTo ?? []));
  for (const { path } of files) absent.delete(path);
  for (const file of files) if (absent.has(file.linksTo!)) delete file.linksTo;
  return { path: folder, files, unlisted };
}
