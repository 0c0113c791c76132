// Remembers which reports the chain holds, so that one that is sent again adds nothing. The keys are kept outside the
// chain: a key is an unsalted hash of content, and the chain's recent records may have been rolled away or handed over.
// Each line names its record's position and is synced before that record, as a note is. So after a crash, the lines
// up to the chain's length are exactly those whose records are in it.

import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { REPORT_KEYS_HEADER as HEADER } from '../../../proofs/recorder-note.js';
import type { PendingRecord } from '../events.js';
import { AppendFile } from './append-file.js';
import { syncFolder } from './folder.js';
import { KeyTable } from './key-table.js';

/** At least this many of the latest keys are known. There are two files, and the older is dropped when both are full. */
export const REPORT_WINDOW = 250_000;

const POSITION_DIGITS = 15;
const LINE = /^\d{15} [0-9a-f]{32}\n$/;
const LINE_BYTES = 49;
const LINES_PER_READ = 4096;

interface Generation {
  file: AppendFile;
  /** Read from the file when it is first needed, so that a recorder that gets no reports pays nothing. */
  table?: KeyTable;
}

/** Call its methods one at a time, under the chain's lock. */
export class ReportKeys {
  readonly #folder: string;
  readonly #paths: { older: string; newer: string };
  readonly #window: number;
  #older: Generation | undefined;
  #newer: Generation | undefined;
  #uncommitted: string[] = [];

  constructor(folder: string, window = REPORT_WINDOW) {
    this.#folder = folder;
    this.#paths = { older: join(folder, 'reports.old'), newer: join(folder, 'reports') };
    this.#window = window;
  }

  /** Cuts off the keys of records that a chain of this length lacks. Call it before the chain grows. */
  async open(length: number): Promise<void> {
    if (existsSync(this.#paths.older)) this.#older = await openCut(this.#paths.older, length);
    if (existsSync(this.#paths.newer)) this.#newer = await openCut(this.#paths.newer, length);
  }

  /** Takes each record out of its append if its key is known, or is that of an earlier record of the same write. */
  async dropRepeats(appends: readonly { records: readonly PendingRecord[] }[]): Promise<void> {
    if (!appends.some(({ records }) => records.some(keyOf))) return;
    const tables: KeyTable[] = [];
    for (const generation of [this.#newer, this.#older])
      if (generation) tables.push((generation.table ??= await readTable(generation.file, this.#window)));
    const seen = new Set<string>();
    const isNew = (key: string | undefined): boolean =>
      !key || (!seen.has(key) && seen.add(key) && !tables.some((table) => table.has(key)));
    for (const append of appends) append.records = append.records.filter((record) => isNew(keyOf(record)));
  }

  /**
   * Stores the keys of the records that are about to be written from the position `first` on. They count after
   * `commit`. Without that the next call removes them, so call this before every write to the chain.
   */
  async write(records: readonly PendingRecord[], first: number): Promise<void> {
    this.#uncommitted = [];
    let text = '';
    for (const [offset, record] of records.entries()) {
      const key = keyOf(record);
      if (!key) continue;
      this.#uncommitted.push(key);
      text += `${String(first + offset).padStart(POSITION_DIGITS, '0')} ${key}\n`;
    }
    if (text === '') return this.#newer?.file.write('');
    const { file } = await this.#withRoom();
    await file.write(file.size === 0 ? HEADER + text : text);
  }

  commit(): void {
    this.#newer?.file.commit();
    for (const key of this.#uncommitted) this.#newer!.table?.add(key);
  }

  async close(): Promise<void> {
    await Promise.all([this.#older?.file.close(), this.#newer?.file.close()]);
  }

  async #withRoom(): Promise<Generation> {
    if (this.#newer && linesOf(this.#newer.file) >= this.#window) {
      await this.#newer.file.rollBack();
      await rename(this.#paths.newer, this.#paths.older);
      const dropped = this.#older;
      [this.#older, this.#newer] = [this.#newer, undefined];
      await dropped?.file.close();
    }
    this.#newer ??= { file: await AppendFile.open(this.#paths.newer) };
    if (this.#newer.file.size === 0) await syncFolder(this.#folder);
    return this.#newer;
  }
}

function keyOf(record: PendingRecord): string | undefined {
  return 'event' in record ? record.reportKey : undefined;
}

function linesOf({ size }: AppendFile): number {
  return Math.max(0, Math.floor((size - HEADER.length) / LINE_BYTES));
}

async function readLines(file: AppendFile, from: number, to: number): Promise<string[]> {
  const bytes = await file.read(HEADER.length + from * LINE_BYTES, HEADER.length + to * LINE_BYTES);
  return Array.from({ length: to - from }, (_, at) => bytes.toString('latin1', at * LINE_BYTES, (at + 1) * LINE_BYTES));
}

/** A file of another version is emptied. At worst a report is then recorded twice. */
async function openCut(path: string, length: number): Promise<Generation> {
  const file = await AppendFile.open(path);
  try {
    const isKept = (line: string): boolean => LINE.test(line) && parseInt(line) <= length;
    let size = 0;
    const hasHeader = (await file.read(0, HEADER.length)).toString() === HEADER;
    for (let end = hasHeader ? linesOf(file) : 0; end > 0 && size === 0; end -= LINES_PER_READ) {
      const start = Math.max(0, end - LINES_PER_READ);
      const last = (await readLines(file, start, end)).findLastIndex(isKept);
      if (last >= 0) size = HEADER.length + (start + last + 1) * LINE_BYTES;
    }
    if (size < file.size) await file.truncate(size);
    return { file };
  } catch (error) {
    await file.close();
    throw error;
  }
}

async function readTable(file: AppendFile, window: number): Promise<KeyTable> {
  const count = linesOf(file);
  const table = new KeyTable(Math.max(count, window));
  for (let start = 0; start < count; start += LINES_PER_READ) {
    for (const line of await readLines(file, start, Math.min(count, start + LINES_PER_READ)))
      if (LINE.test(line)) table.add(line.slice(POSITION_DIGITS + 1, -1));
  }
  return table;
}
