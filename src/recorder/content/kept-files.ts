// This folder keeps the parameters, inputs and results of calls, encrypted, and reads them back. Start with `KeptFiles`
// below. format.ts defines the files, and lookup.ts checks what they hold against a record. A file's name says when it
// is to be deleted, so deleting needs neither the key nor the chain.

import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { AppendFile } from '../chain/append-file.js';
import { syncFolder, type RecorderPaths } from '../chain/folder.js';
import type { Entry } from '../chain/linking.js';
import { toRfc3339, type PendingRecord, type Texts } from '../events.js';
import { fileName, headerLine, listKeptFiles, sealLine, type KeptValue } from './format.js';

/** Content shares a file with what expires at most this much later, or a tenth of the retention if that is less. */
const MAX_WINDOW_MS = 3_600_000;
/** This bounds what a lookup must search. */
const MAX_FILE_BYTES = 64 * 1024 * 1024;

export interface Keeping {
  key: Uint8Array;
  retentionMs: number;
  /** Set if the log takes over the events, whose digests the content could then no longer be checked against. */
  keepsEvents: boolean;
}

/**
 * Deletes the files whose time is up.
 * @returns how many it deleted, and when the next one is due, in Unix milliseconds.
 */
export async function deleteExpired({ content }: RecorderPaths): Promise<{ deleted: number; next: number }> {
  const [files, now] = [await listKeptFiles(content), Date.now()];
  const due = files.filter(({ deleteAt }) => deleteAt <= now);
  for (const { path } of due) await rm(path, { force: true });
  if (due.length > 0) await syncFolder(content);
  const next = files.reduce(
    (soonest, { deleteAt }) => Math.min(soonest, deleteAt > now ? deleteAt : Infinity),
    Infinity,
  );
  return { deleted: due.length, next };
}

/** Appends content as part of the chain's write. Call one method at a time. */
export class KeptFiles {
  readonly #paths: RecorderPaths;
  readonly #keeping: Keeping | undefined;
  #current: { file: AppendFile; deleteAt: number } | undefined;

  constructor(paths: RecorderPaths, keeping: Keeping | undefined) {
    this.#paths = paths;
    this.#keeping = keeping;
  }

  /** Has the record itself say what is kept and until when, so that content that is lost is not taken for expired. */
  declare(record: PendingRecord, now: number): PendingRecord {
    const fields = this.#keeping && 'event' in record ? keptFields(record.texts) : [];
    if (fields.length === 0 || !('event' in record)) return record;
    const kept_content = { fields, expires_at: toRfc3339(now + this.#keeping!.retentionMs) };
    return { ...record, event: { ...record.event, kept_content } };
  }

  /** Writes and syncs the content of these records. It stays only if `commit` follows. */
  async write(records: readonly PendingRecord[], entries: readonly Entry[], now: number): Promise<void> {
    if (!this.#keeping) return;
    const { key, retentionMs, keepsEvents } = this.#keeping;
    await this.#rollBack();
    let lines = '';
    for (const [index, { position, head, event, salts, content }] of entries.entries()) {
      if (!event?.kept_content) continue;
      const { texts } = records[index] as { texts: Texts };
      const values = keptFields(texts).map((name): KeptValue => ({ name, salt: salts![name]!, text: texts[name]! }));
      if (keepsEvents) values.push({ name: 'event', salt: content!.salt, text: content!.text! });
      lines += sealLine({ position, head }, values, key);
    }
    if (lines === '') return;
    const window = Math.min(MAX_WINDOW_MS, Math.ceil(retentionMs / 10));
    const file = await this.#fileFor(entries[0]!.position, Math.ceil((now + retentionMs) / window) * window);
    await file.write(file.size === 0 ? headerLine(key) + lines : lines);
  }

  commit(): void {
    this.#current?.file.commit();
  }

  /** @returns when the next file is due, in Unix milliseconds. */
  async expire(): Promise<number> {
    const { next } = await deleteExpired(this.#paths);
    // The disk frees a deleted file only once it is closed.
    await this.#rollBack();
    return next;
  }

  async close(): Promise<void> {
    const { file } = this.#current ?? {};
    this.#current = undefined;
    await file?.rollBack().catch(() => undefined);
    await file?.close();
  }

  /** A file that was deleted, on time or to erase it early, is no fault: the next write starts another. */
  async #rollBack(): Promise<void> {
    await this.#current?.file.rollBack().catch(() => this.close());
  }

  /** A new process never appends to an older file, so a line that a crash left unfinished stays the last of its file. */
  async #fileFor(first: number, deleteAt: number): Promise<AppendFile> {
    if (this.#current?.deleteAt === deleteAt && this.#current.file.size < MAX_FILE_BYTES) return this.#current.file;
    await this.close();
    const { content, folder } = this.#paths;
    if (await mkdir(content, { recursive: true, mode: 0o700 })) await syncFolder(folder);
    const path = join(content, fileName(first, deleteAt));
    // A file of this name can only hold content whose records a crash kept from being written.
    await rm(path, { force: true });
    const file = await AppendFile.open(path);
    await syncFolder(content).catch((error: unknown) => file.close().then(() => Promise.reject(error as Error)));
    this.#current = { file, deleteAt };
    return file;
  }
}

function keptFields(texts: Texts = {}): (keyof Texts)[] {
  return (Object.keys(texts) as (keyof Texts)[]).filter((name) => texts[name] !== undefined);
}
