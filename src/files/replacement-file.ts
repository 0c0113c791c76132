import { randomUUID } from 'node:crypto';
import { open, realpath, rename, rm, stat, type FileHandle } from 'node:fs/promises';
import { fileError } from './files.js';

/** Like `replaceFile`, for content that is too long for memory. Nothing is replaced before `commit`. */
export class ReplacementFile {
  readonly #path: string;
  readonly #target: string;
  readonly #partial: string;
  readonly #handle: FileHandle;

  private constructor(path: string, target: string, partial: string, handle: FileHandle) {
    this.#path = path;
    this.#target = target;
    this.#partial = partial;
    this.#handle = handle;
  }

  /** If `path` is a link, the file that it leads to is replaced. The new file keeps that one's mode. */
  static async open(path: string): Promise<ReplacementFile> {
    const target = await realpath(path).catch(() => path);
    const old = await stat(target).catch(() => undefined);
    const partial = `${target}.${randomUUID().slice(0, 8)}.partial`;
    return new ReplacementFile(path, target, partial, await writing(path, open(partial, 'wx', old?.mode)));
  }

  append(bytes: Uint8Array): Promise<void> {
    return writing(this.#path, this.#handle.writeFile(bytes));
  }

  async commit(): Promise<void> {
    await writing(this.#path, this.#handle.sync());
    await writing(this.#path, this.#handle.close());
    await writing(this.#path, rename(this.#partial, this.#target));
  }

  /** Removes what was written, unless it was committed. */
  async close(): Promise<void> {
    await this.#handle.close().finally(() => rm(this.#partial, { force: true }));
  }
}

function writing<T>(path: string, step: Promise<T>): Promise<T> {
  return step.catch((cause: unknown) => Promise.reject(fileError('write', path, cause)));
}
