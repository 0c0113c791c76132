import { constants, lstatSync, readdirSync, statSync } from 'node:fs';
import { AnchorlogError } from '../../../proofs/errors.js';
import { ChainFile, fileId } from '../chain-file.js';
import { Moved } from './context.js';
import type { SeenFile } from './scanner.js';

const COMPARED_BYTES = 4096;

/** Opens the very file that a scan saw. @throws `Moved` */
export async function openSeen({ path, id }: SeenFile, encoding?: string): Promise<ChainFile> {
  const file = await ChainFile.open(path, encoding).catch((error: unknown) => {
    throw error instanceof AnchorlogError && error.code === 'no-file' ? new Moved() : error;
  });
  if (file.id === id) return file;
  await file.close();
  throw new Moved();
}

export async function useSeen<T>(
  seen: SeenFile,
  encoding: string | undefined,
  action: (file: ChainFile) => Promise<T>,
): Promise<T> {
  const file = await openSeen(seen, encoding);
  return action(file).finally(() => file.close());
}

/** Whether a file is a copy of the live one's start, as `copytruncate` makes just before it truncates. */
export async function isCopyOfLive(seen: SeenFile, live: SeenFile | undefined): Promise<boolean> {
  if (!live || seen.isLive || seen.size > live.size || seen.birthtimeMs < live.birthtimeMs) return false;
  const length = Math.min(seen.size, COMPARED_BYTES);
  const ends = async (file: ChainFile): Promise<Buffer> =>
    Buffer.concat([await file.read(0, length), await file.read(seen.size - length, length)]);
  return (await useSeen(seen, undefined, ends)).equals(await useSeen(live, undefined, ends));
}

export function changedWithin({ ctimeMs }: SeenFile, milliseconds: number): boolean {
  return Math.abs(Date.now() - ctimeMs) < milliseconds;
}

/** Whether some process has the file open for writing. Only Linux shows that, and only for processes that we may see. */
export function isOpenForWriting(id: string): boolean {
  const list = (folder: string): string[] => {
    try {
      return readdirSync(folder).map((name) => `${folder}/${name}`);
    } catch {
      return [];
    }
  };
  const isWriter = (link: string): boolean => {
    try {
      return (lstatSync(link).mode & constants.S_IWUSR) !== 0 && fileId(statSync(link)) === id;
    } catch {
      return false;
    }
  };
  return list('/proc').some((process) => /\d$/.test(process) && list(`${process}/fd`).some(isWriter));
}
