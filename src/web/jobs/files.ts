import type { StoredFile } from '../../packing/stored-file.js';

const CHUNK_BYTES = 1024 * 1024;
const PROGRESS_EVERY_MS = 100;

export interface ChosenFile {
  /** The path within the chosen folder, or just the name if there is no folder. */
  path: string;
  file: File;
}

/** How much has been read, in bytes as they are on disk. */
export interface Progress {
  done: number;
  total: number;
}

/** Reads a blob. @throws a plain `Error`, because on an `AnchorlogError` an audit would skip the file and go on. */
export async function readBytes(blob: Blob, name: string): Promise<Uint8Array<ArrayBuffer>> {
  try {
    return new Uint8Array(await blob.arrayBuffer());
  } catch (cause) {
    const advice = 'If it was changed or moved after you chose it, choose it again';
    throw new Error(`The file ${name} cannot be read. ${advice}`, { cause });
  }
}

/** Returns a function that makes any of these files readable, and reports progress through them all to `onProgress`. */
export function fileOpener(
  files: readonly ChosenFile[],
  onProgress: (progress: Progress) => void,
): (file: ChosenFile) => StoredFile {
  const progress = { done: 0, total: files.reduce((sum, { file }) => sum + file.size, 0) };
  // An audit opens a file more than once, so progress counts only the furthest offset reached in each.
  const reached = new Map<File, number>();
  let reportedAt = -Infinity;

  function advance(file: File, offset: number): void {
    const before = reached.get(file) ?? 0;
    if (offset <= before) return;
    reached.set(file, offset);
    progress.done += offset - before;
    if (performance.now() - reportedAt < PROGRESS_EVERY_MS) return;
    reportedAt = performance.now();
    onProgress(progress);
  }

  async function* chunks({ path, file }: ChosenFile, start: number, end: number): AsyncGenerator<Uint8Array> {
    // A browser reports a size of 0 for a file that is gone, and only a failed read tells it from an empty file.
    if (file.size === 0) await readBytes(file, path);
    for (let offset = start; offset < end; offset += CHUNK_BYTES) {
      const chunk = await readBytes(file.slice(offset, Math.min(end, offset + CHUNK_BYTES)), path);
      yield chunk;
      // A zip is read from its end first, which is no progress.
      if (offset <= (reached.get(file) ?? 0)) advance(file, offset + chunk.byteLength);
    }
  }

  return (chosen) => {
    const { size } = chosen.file;
    return { name: chosen.path, size, read: (start, end = size) => chunks(chosen, start, Math.min(end, size)) };
  };
}
