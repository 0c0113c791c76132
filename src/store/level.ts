import { existsSync } from 'node:fs';
import { mkdir, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { Level } from 'level';
import pLimit from 'p-limit';
import { CommitCount, COUNT_KEYS, isSameFile, type FileIdentity } from './commit-count.js';
import { asBuffer } from './keys.js';
import { OpenReads } from './open-reads.js';
import {
  haltAsDamaged,
  requireCondition,
  IDENTITY_KEY,
  StoreError,
  type Condition,
  type Entry,
  type KeyRange,
  type Scan,
  type Store,
  type Write,
} from './store.js';

// The folders that this process has open. If it asked LevelDB to open one of them again, the failed attempt would
// release LevelDB's lock, so a second open is refused here first.
const openFolders = new Set<string>();

const ENTRIES_PER_READ = 1000;
const READ_BUFFER_OPTIONS = { highWaterMarkBytes: 256 * 1024 };
/** Up to this many keys are read synchronously, which is quicker than handing them to another thread. */
const MAX_SYNC_READS = 8;
/** With LevelDB's default sizes, a busy log spends most of its time rewriting small files of random keys. */
const SIZE_OPTIONS = { writeBufferSize: 8 * 1024 * 1024, maxFileSize: 16 * 1024 * 1024 };
/** LevelDB writes when it opens a store, and reports a failure only as the system's message, with no error code. */
const CANNOT_WRITE = /no space left|quota exceeded|file too large|read-only file system|permission denied/i;

/** `Level`'s type has only the methods that also work in a browser, so it lacks this one. */
interface Compactable {
  compactRange(start: Buffer, end: Buffer): Promise<void>;
}

/** The count files with which the store is no copy, and how many commits it had when this was written. */
interface StoreIdentity {
  files: FileIdentity[];
  commits: number;
}

function encodeIdentity(identity: StoreIdentity): Buffer {
  return Buffer.from(JSON.stringify(identity));
}

/** A store in a LevelDB folder, which only one process can have open. Commits run one at a time, and each is synced. */
export class LevelStore implements Store {
  readonly #db: Level<Buffer, Buffer>;
  readonly #commits: CommitCount;
  readonly #halt = new AbortController();
  readonly #oneAtATime = pLimit(1);
  readonly #reads = new OpenReads();
  copy: Store['copy'];

  private constructor(db: Level<Buffer, Buffer>, commits: CommitCount) {
    this.#db = db;
    this.#commits = commits;
  }

  /** @throws `locked`, `damaged`, `write-failed`, or `missing` unless `create` is set. */
  static async open(folder: string, { create = false } = {}): Promise<LevelStore> {
    if (create) await mkdir(folder, { recursive: true, mode: 0o700 });
    else if (!existsSync(join(folder, 'CURRENT'))) throw new StoreError('missing', `there is no store in ${folder}`);

    const path = await realpath(folder);
    const locked = new StoreError('locked', `${folder} is locked: another process is using it`);
    if (openFolders.has(path)) throw locked;
    openFolders.add(path);
    const db = new Level<Buffer, Buffer>(path, { keyEncoding: 'buffer', valueEncoding: 'buffer', ...SIZE_OPTIONS });
    try {
      await db.open({ createIfMissing: create });
      const store = new LevelStore(db, CommitCount.open(path, await db.keys({ ...COUNT_KEYS, limit: 3 }).all()));
      await store.#detectCopy();
      return store;
    } catch (error) {
      await db.close();
      openFolders.delete(path);
      if (error instanceof StoreError) throw error;
      const cause = ((error as Error).cause ?? error) as Error & { code?: string };
      if (cause.code === 'LEVEL_LOCKED') throw locked;
      // A full disk must not be reported as damage, because the remedy for damage is to discard the store.
      const code = CANNOT_WRITE.test(cause.message) ? 'write-failed' : 'damaged';
      throw new StoreError(code, `the store in ${folder} cannot be opened: ${cause.message}`, { cause });
    }
  }

  async #detectCopy(): Promise<void> {
    const stored = this.#db.getSync(IDENTITY_KEY);
    // A new store has no identity yet, and nor has one of release 0.1.0.
    const known = stored && (JSON.parse(stored.toString()) as StoreIdentity);
    const { identity, count } = this.#commits;
    // If a copy is written over the files, LevelDB may still replay the newer identity, but not the commits before it.
    if (!known || (count >= known.commits && known.files.some((file) => isSameFile(file, identity))))
      return this.#renewIdentity();
    const write = { key: IDENTITY_KEY, value: encodeIdentity({ files: [identity], commits: count }) };
    this.copy = { accept: (writes) => this.commit([...writes, write]).then(() => (this.copy = undefined)) };
  }

  /** Both files count afterwards, since a crash may leave either. This is no commit, as losing it loses nothing else. */
  #renewIdentity(): Promise<void> {
    const { identity, count: commits } = this.#commits;
    return this.#commits.renew((next) =>
      this.#db.put(IDENTITY_KEY, encodeIdentity({ files: [identity, next], commits }), { sync: true }),
    );
  }

  get halted(): AbortSignal {
    return this.#halt.signal;
  }

  halt(reason: StoreError, finalWrites?: readonly Write[]): void {
    if (finalWrites && !this.halted.aborted) this.#oneAtATime(() => this.#write(finalWrites)).catch(() => undefined);
    this.#halt.abort(reason);
  }

  async get(key: Buffer): Promise<Buffer | undefined> {
    return (await this.getMany([key]))[0];
  }

  async getMany(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    try {
      if (keys.length <= MAX_SYNC_READS) return keys.map((key) => this.#db.getSync(key));
      return await this.#reads.track(this.#db.getMany(keys));
    } catch (error) {
      return this.#throwReadError(error as Error);
    }
  }

  async scan(range: Scan): Promise<Entry[]> {
    const pairs = await this.#reads.track(this.#db.iterator(range).all()).catch(this.#throwReadError);
    return pairs.map(([key, value]) => ({ key, value }));
  }

  async *entries(range?: KeyRange): AsyncGenerator<Entry> {
    const iterator = this.#db.iterator({ ...(range ?? { lt: COUNT_KEYS.gte }), ...READ_BUFFER_OPTIONS });
    const endRead = this.#reads.begin();
    try {
      for (;;) {
        const pairs = await iterator.nextv(ENTRIES_PER_READ).catch(this.#throwReadError);
        if (pairs.length === 0) break;
        for (const [key, value] of pairs) yield { key, value };
      }
    } finally {
      await iterator.close().finally(endRead);
    }
  }

  commit(writes: Iterable<Write>, condition?: Condition): Promise<void> {
    return this.#commit(() => writes, condition);
  }

  #commit(writes: () => Iterable<Write> | Promise<Write[]>, condition?: Condition): Promise<void> {
    return this.#oneAtATime(async () => {
      this.halted.throwIfAborted();
      try {
        if (condition) requireCondition(condition, this.#db.getSync(condition.key));
        await this.#write(await writes());
      } catch (cause) {
        // After one failed write, LevelDB reports success for later writes and then loses them. So any failure halts.
        const message = `a write to the store failed: ${(cause as Error).message}`;
        this.halt(cause instanceof StoreError ? cause : new StoreError('write-failed', message, { cause }));
      }
      this.halted.throwIfAborted();
    });
  }

  async purge(keys: readonly Buffer[]): Promise<void> {
    const sorted = keys.toSorted((a, b) => a.compare(b));
    if (sorted.length === 0) return;
    const compact = async (): Promise<void> => {
      await this.#reads.ended();
      await (this.#db as unknown as Compactable).compactRange(sorted[0]!, sorted.at(-1)!);
    };
    // A compaction drops an old value only when it merges two files, and the first compaction may put the old and the
    // new value into the same file. So the keys are written again, which gives the second compaction a file to merge
    // with that one. The third deletes files that open reads were still using.
    await compact();
    await this.#commit(async () => (await this.getMany(sorted)).map((value, slot) => ({ key: sorted[slot]!, value })));
    await compact();
    await compact();
    // LevelDB does not report a failed compaction, but it fails every later write. This write finds that out.
    await this.commit([{ key: Buffer.of(0), value: undefined }]);
  }

  readonly #throwReadError = (error: Error & { code?: string }): never => {
    throw error.code === 'LEVEL_CORRUPTION' ? haltAsDamaged(this, error.message) : error;
  };

  async #write(writes: Iterable<Write>): Promise<void> {
    const batch = this.#db.batch();
    for (const part of [writes, this.#commits.writes()]) {
      for (const { key, value } of part) {
        if (value) batch.put(key, asBuffer(value));
        else batch.del(key);
      }
    }
    // Level ignores `sync` anywhere but here.
    await batch.write({ sync: true });
    // On macOS, LevelDB's fsync leaves the data in the drive's cache. Node uses F_FULLFSYNC, which empties that cache.
    if (process.platform === 'darwin') await this.#commits.sync();
    this.#commits.advance();
  }

  close(): Promise<void> {
    return this.#oneAtATime(async () => {
      // A second call must do nothing, because another store may have opened the folder since the first.
      if (this.#db.status === 'closed') return;
      // A copy that was made during this run must be noticed too. A full disk may prevent that, but not the close.
      if (!this.copy && !this.halted.aborted) await this.#renewIdentity().catch(() => undefined);
      await this.#db.close();
      this.#commits.close();
      openFolders.delete(this.#db.location);
    });
  }
}
