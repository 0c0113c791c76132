import {
  closeSync,
  constants,
  fstatSync,
  fsync,
  fsyncSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import { pack, readNumber } from './keys.js';
import { StoreError, type KeyRange, type Write } from './store.js';

// After a flipped bit in its write-ahead log, LevelDB drops the rest of that block and opens without an error. A
// witness would then forget what it cosigned, and a mirror could lose a chain's latest anchor from its index.

const FILE = 'COMMITS';
const VERSION = 1;
const FILE_BYTES = 13;

const EMPTY = new Uint8Array();
const PREFIX = Buffer.of(0xff);
export const COUNT_KEYS: KeyRange = { gte: PREFIX, lt: Buffer.of(0xff, 0xff) };

/**
 * Detects commits that LevelDB has lost. Each commit puts a key with its own number and deletes the previous commit's
 * key, so a lost commit in the middle leaves an extra key behind. After each commit the number is also written to a
 * file beside LevelDB's own, so lost commits at the end leave the file ahead of the key.
 */
export class CommitCount {
  readonly #path: string;
  #file: number;
  #count: number;

  private constructor(path: string, file: number, count: number) {
    this.#path = path;
    this.#file = file;
    this.#count = count;
  }

  /**
   * Checks that no commit is lost, and opens the count file.
   * @param keys the first three keys in `COUNT_KEYS`. A sound store has at most two: 0 and its latest commit.
   * @throws `damaged`
   */
  static open(folder: string, keys: readonly Buffer[]): CommitCount {
    const lostError = (what: string): StoreError =>
      new StoreError('damaged', `the store in ${folder} is damaged: it has lost ${what}`);
    const [start = 0, count = 0, afterGap] = keys.map(decodeCountKey);
    if (start !== 0) throw lostError('commit 1');
    if (afterGap !== undefined) throw lostError(`commit ${count + 1}`);

    const file = openSync(join(folder, FILE), constants.O_RDWR | constants.O_CREAT, 0o600);
    try {
      const countInFile = readCountFile(file);
      if (countInFile > count) throw lostError(`the last ${countInFile - count} of its ${countInFile} commits`);
      return new CommitCount(join(folder, FILE), file, count);
    } catch (error) {
      closeSync(file);
      throw error;
    }
  }

  /**
   * The writes that the next commit must include. The first commit has no key to delete. It puts key 0 instead, which
   * stays for good, so that the loss of that commit shows too.
   */
  writes(): Write[] {
    return [
      { key: encodeCountKey(this.#count), value: this.#count === 0 ? EMPTY : undefined },
      { key: encodeCountKey(this.#count + 1), value: EMPTY },
    ];
  }

  /**
   * Counts a commit that has reached the disk. The file is not synced, so after a power cut it may be behind the store,
   * but never ahead.
   */
  advance(): void {
    writeSync(this.#file, encodeCountFile(++this.#count), 0, FILE_BYTES, 0);
  }

  /** Syncs the file through Node. It writes the same count again first, so that the system cannot skip the sync. */
  async sync(): Promise<void> {
    writeSync(this.#file, encodeCountFile(this.#count), 0, FILE_BYTES, 0);
    await promisify(fsync)(this.#file);
  }

  get count(): number {
    return this.#count;
  }

  get identity(): FileIdentity {
    return identityOf(this.#file);
  }

  /**
   * Replaces the file with a new one, so that a copy from before is recognised even if it is written over these files.
   * @param remember stores the new file's identity, before that file takes the old one's place.
   */
  async renew(remember: (identity: FileIdentity) => Promise<void>): Promise<void> {
    const path = `${this.#path}.new`;
    rmSync(path, { force: true });
    const file = openSync(path, 'wx+', 0o600);
    try {
      writeSync(file, encodeCountFile(this.#count));
      fsyncSync(file);
      await remember(identityOf(file));
    } catch (error) {
      closeSync(file);
      throw error;
    }
    closeSync(this.#file);
    this.#file = file;
    renameSync(path, this.#path);
  }

  close(): void {
    closeSync(this.#file);
  }
}

/** What a restart or a rename keeps of a file, and a copy does not. `birth` is absent if the system does not say. */
export interface FileIdentity {
  birth?: string;
  inode: string;
}

/**
 * On Linux the time of birth decides, since no program can set it, and some file systems give new inodes at each mount.
 * Elsewhere a copy can keep the time of birth, so the inode is needed too.
 */
export function isSameFile(one: FileIdentity, other: FileIdentity): boolean {
  if (!one.birth || !other.birth) return one.inode === other.inode;
  return one.birth === other.birth && (process.platform === 'linux' || one.inode === other.inode);
}

function identityOf(file: number): FileIdentity {
  const { birthtimeNs, ino } = fstatSync(file, { bigint: true });
  // Where `statx` is blocked, Node gives the time of the last change instead, even for /proc, which has no birth time.
  const proc = statSync('/proc', { bigint: true, throwIfNoEntry: false });
  const isUnknown = birthtimeNs === 0n || (proc && proc.birthtimeNs === proc.ctimeNs);
  return { birth: isUnknown ? undefined : `${birthtimeNs}`, inode: `${ino}` };
}

function encodeCountKey(count: number): Buffer {
  return pack(PREFIX, count);
}

function decodeCountKey(key: Buffer): number {
  return readNumber(key, PREFIX.length);
}

function encodeCountFile(count: number): Buffer {
  const bytes = pack(Uint8Array.of(VERSION), count, new Uint8Array(4));
  bytes.writeUInt32BE(crc32(bytes.subarray(0, -4)), FILE_BYTES - 4);
  return bytes;
}

/**
 * Returns the count in the file. A new or torn file gives 0, because it is no evidence that the store lost anything.
 */
function readCountFile(file: number): number {
  const bytes = Buffer.alloc(FILE_BYTES);
  readSync(file, bytes, 0, FILE_BYTES, 0);
  const count = readNumber(bytes, 1);
  return Number.isSafeInteger(count) && bytes.equals(encodeCountFile(count)) ? count : 0;
}
