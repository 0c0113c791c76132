import { hash } from 'node:crypto';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { wrongCall } from '../../proofs/errors.js';
import { fileError } from '../files/files.js';

/** The package's files by their paths within it. They stay in memory until all are made. */
export type PackageFiles = Map<string, string | Uint8Array>;

export const sha256Hex = (content: string | Uint8Array): string => hash('sha256', content, 'hex');

export function digestsOf(files: PackageFiles): Record<string, string> {
  return Object.fromEntries([...files.keys()].sort().map((path) => [path, sha256Hex(files.get(path)!)]));
}

/** Lists the files' digests in the format that `sha256sum -c` reads. */
export function digestList(files: PackageFiles): string {
  return Object.entries(digestsOf(files))
    .map(([path, digest]) => `${digest}  ${path}\n`)
    .join('');
}

/** Creates the folder if it is missing, and throws if it is not empty. */
export async function requireEmptyFolder(folder: string): Promise<void> {
  const names = await mkdir(folder, { recursive: true })
    .then(() => readdir(folder))
    .catch((cause: unknown) => Promise.reject(fileError('make the folder', folder, cause)));
  if (names.length > 0) throw wrongCall(`${folder} is not an empty folder, and evidence never overwrites`);
}

/**
 * Writes the package. After a failure it removes what it wrote, so that half a package is not mistaken for a whole one.
 */
export async function writeFiles(folder: string, files: PackageFiles): Promise<void> {
  await requireEmptyFolder(folder);
  const written: string[] = [];
  for (const [name, content] of files) {
    const path = join(folder, name);
    try {
      const newFolder = await mkdir(dirname(path), { recursive: true });
      if (newFolder) written.push(newFolder);
      await writeFile(path, content, { flag: 'wx' });
      written.push(path);
    } catch (cause) {
      // The failed write may have left part of a file. A file that existed already is not ours to remove.
      if ((cause as NodeJS.ErrnoException).code !== 'EEXIST') written.push(path);
      await Promise.allSettled(written.map((ours) => rm(ours, { recursive: true, force: true })));
      throw fileError('write', path, cause);
    }
  }
}
