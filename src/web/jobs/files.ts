import { gunzip } from './gunzip.js';

const CHUNK_BYTES = 1024 * 1024;
const PROGRESS_EVERY_MS = 100;

export interface PlacedFile {
  /** Within the folder, or the name alone. */
  path: string;
  file: File;
}

/** In bytes, as they are on disk. */
export interface Progress {
  done: number;
  total: number;
}

/** @throws no `AnchorlogError`, for which an audit would skip the file and go on. */
export async function readBytes(blob: Blob, name: string): Promise<Uint8Array<ArrayBuffer>> {
  try {
    return new Uint8Array(await blob.arrayBuffer());
  } catch (cause) {
    const advice = 'If it was changed or moved after you chose it, choose it again';
    throw new Error(`The file ${name} cannot be read. ${advice}`, { cause });
  }
}

/** Each call reads the file from its start. */
export interface Streams {
  /** Unpacked, if its name ends in .gz. */
  open: () => AsyncIterable<Uint8Array>;
  stored: () => AsyncIterable<Uint8Array>;
}

/** Gives the streams of each of these files, and tells how far they have been read. */
export function fileOpener(
  files: readonly PlacedFile[],
  onProgress: (progress: Progress) => void,
): (file: PlacedFile) => Streams {
  const progress = { done: 0, total: files.reduce((sum, { file }) => sum + file.size, 0) };
  // An audit opens a file more than once.
  const reached = new Map<File, number>();
  let toldAt = -Infinity;

  function advance(file: File, offset: number): void {
    const before = reached.get(file) ?? 0;
    if (offset <= before) return;
    reached.set(file, offset);
    progress.done += offset - before;
    if (performance.now() - toldAt < PROGRESS_EVERY_MS) return;
    toldAt = performance.now();
    onProgress(progress);
  }

  async function* chunks({ path, file }: PlacedFile): AsyncGenerator<Uint8Array<ArrayBuffer>> {
    // A browser gives a size of 0 to a file that is gone, which must not pass for an empty one.
    for (let offset = 0; offset === 0 || offset < file.size; offset += CHUNK_BYTES) {
      const piece = file.size === 0 ? file : file.slice(offset, offset + CHUNK_BYTES);
      const chunk = await readBytes(piece, path);
      yield chunk;
      advance(file, offset + chunk.byteLength);
    }
  }

  return (placed) => {
    const stored = (): AsyncGenerator<Uint8Array<ArrayBuffer>> => chunks(placed);
    return { stored, open: /\.gz$/i.test(placed.path) ? () => gunzip(stored, placed.path) : stored };
  };
}
