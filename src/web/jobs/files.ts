import { gunzip } from './gunzip.js';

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

/** Two ways to read one file. Each call reads it from the start. */
export interface Streams {
  /** The file's contents, unpacked if its name ends in .gz. */
  open: () => AsyncIterable<Uint8Array>;
  stored: () => AsyncIterable<Uint8Array>;
}

/** Returns a function that opens any of these files, and reports progress through them all to `onProgress`. */
export function fileOpener(
  files: readonly ChosenFile[],
  onProgress: (progress: Progress) => void,
): (file: ChosenFile) => Streams {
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

  async function* chunks({ path, file }: ChosenFile): AsyncGenerator<Uint8Array<ArrayBuffer>> {
    // Always read once. A browser reports a size of 0 for a file that is gone, and only the failed read tells it from
    // an empty file.
    for (let offset = 0; offset === 0 || offset < file.size; offset += CHUNK_BYTES) {
      const piece = file.size === 0 ? file : file.slice(offset, offset + CHUNK_BYTES);
      const chunk = await readBytes(piece, path);
      yield chunk;
      advance(file, offset + chunk.byteLength);
    }
  }

  return (chosen) => {
    const stored = (): AsyncGenerator<Uint8Array<ArrayBuffer>> => chunks(chosen);
    return { stored, open: /\.gz$/i.test(chosen.path) ? () => gunzip(stored, chosen.path) : stored };
  };
}
