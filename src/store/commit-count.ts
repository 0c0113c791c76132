import { closeSync, constants, openSync, readSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { pack, readNumber } from './keys.js';
import { StoreError, type KeyRange, type Write } from './store.js';

// After a flipped bit in its write-ahead log, LevelDB drops the rest of that block and opens as if nothing were wrong.
// A witness would forget what it cosigned, and a mirror could lose a chain's latest anchor from its index.

const FILE = 'COMMITS';
const VERSION = 1;
const FILE_BYTES = 13;

const EMPTY = new Uint8Array();
const PREFIX = Buffer.of(0xff);
export const COUNT_KEYS: KeyRange = { gte: PREFIX, lt: Buffer.of(0xff, 0xff) };

/**
 * Notices commits that LevelDB has lost. Each commit puts a key with its number and deletes that of the one before, so a
 * gap leaves a key too many. A file beside LevelDB's own then gets the number, so a lost end leaves the file ahead.
 */
export class CommitCount {
  readonly #file: number;
  #count: number;

  private constructor(file: number, count: number) {
    this.#file = file;
    this.#count = count;
  }

  /** @param keys the first three of `COUNT_KEYS`. @throws `damaged` */
  static open(folder: string, keys: readonly Buffer[]): CommitCount {
    const lost = (what: string): StoreError =>
      new StoreError('damaged', `the store in ${folder} is damaged: it has lost ${what}`);
    const [start = 0, count = 0, afterGap] = keys.map(numberIn);
    if (start !== 0) throw lost('commit 1');
    if (afterGap !== undefined) throw lost(`commit ${count + 1}`);

    const file = openSync(join(folder, FILE), constants.O_RDWR | constants.O_CREAT, 0o600);
    try {
      const noted = readNoted(file);
      if (noted > count) throw lost(`the last ${noted - count} of its ${noted} commits`);
      return new CommitCount(file, count);
    } catch (error) {
      closeSync(file);
      throw error;
    }
  }

  /** What the next commit must hold. The first has no key to delete, and leaves key 0 for good instead. */
  writes(): Write[] {
    return [
      { key: keyOf(this.#count), value: this.#count === 0 ? EMPTY : undefined },
      { key: keyOf(this.#count + 1), value: EMPTY },
    ];
  }

  /** For a commit that is on disk. The file is not synced: after a power cut it may be behind, but never ahead. */
  advance(): void {
    writeSync(this.#file, noteOf(++this.#count), 0, FILE_BYTES, 0);
  }

  close(): void {
    closeSync(this.#file);
  }
}

function keyOf(count: number): Buffer {
  return pack(PREFIX, count);
}

function numberIn(key: Buffer): number {
  return readNumber(key, PREFIX.length);
}

function noteOf(count: number): Buffer {
  const note = pack(Uint8Array.of(VERSION), count, new Uint8Array(4));
  note.writeUInt32BE(crc32(note.subarray(0, -4)), FILE_BYTES - 4);
  return note;
}

/** 0 for a file that is new or torn, which says nothing against the store. */
function readNoted(file: number): number {
  const note = Buffer.alloc(FILE_BYTES);
  readSync(file, note, 0, FILE_BYTES, 0);
  const count = readNumber(note, 1);
  return Number.isSafeInteger(count) && note.equals(noteOf(count)) ? count : 0;
}
