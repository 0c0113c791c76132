// Gives the live file and its notes their rolled names. The rolled notes' folder is made first and the file is renamed
// last, so a folder that is named for the live file's records shows an unfinished roll. Every step is safe to repeat.

import { existsSync } from 'node:fs';
import { mkdir, open, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { AnchorlogError } from '../../../proofs/errors.js';
import { identifyFile } from '../../../proofs/profiles/identify.js';
import { handsOver, readManifest, syncFolder, writeManifest, type RecorderPaths } from './folder.js';
import { listRolled, readRange, type RolledFile } from './parts.js';

const isPresent = ({ path }: RolledFile): boolean => existsSync(path) || existsSync(`${path}.gz`);

/** Rolls the live file, and leaves an empty one in its place. */
export async function rollFiles(paths: RecorderPaths, rolled: RolledFile): Promise<void> {
  const [folder, parent] = [`${rolled.path}.recorder`, dirname(paths.chain)];
  const manifest = await readManifest(paths);
  if (!manifest) throw new AnchorlogError('file-changed', `${paths.manifest} is gone`);
  if (!isPresent(rolled)) {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await syncFolder(parent);
    // Texts that the log is to host stay where the hand-over will find them.
    for (const path of handsOver(manifest) ? [paths.salts] : [paths.actions, paths.reasoning, paths.salts]) {
      const target = join(folder, basename(path));
      if (existsSync(path) && !existsSync(target)) await rename(path, target);
    }
    await syncFolder(folder);
    await writeManifest(paths, { ...manifest, first: rolled.last + 1 });
    await rename(paths.chain, rolled.path);
  } else if (manifest.first !== rolled.last + 1) {
    throw new AnchorlogError('file-changed', `cannot roll ${paths.chain}, because ${rolled.path} exists`);
  }
  await (await open(paths.chain, 'a', 0o600)).close();
  await syncFolder(parent);
}

/** Finishes a roll that a crash interrupted. @returns the position of the live file's first record. */
export async function finishRoll(paths: RecorderPaths): Promise<number> {
  const begun = (await listRolled(paths.chain, '.recorder')).at(-1);
  if (begun && !isPresent(begun) && (await identifyFile(() => readRange(paths.chain)))?.start === begun.first)
    await rollFiles(paths, begun);
  const newest = (await listRolled(paths.chain)).at(-1);
  return Math.max((await readManifest(paths))?.first ?? 1, (newest?.last ?? 0) + 1);
}
