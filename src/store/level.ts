import { existsSync } from 'node:fs';
import { mkdir, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { Level } from 'level';
import pLimit from 'p-limit';
import { CommitCount, COUNT_KEYS } from './commit-count.js';
import { asBuffer } from './keys.js';
import { OpenReads } from './open-reads.js';
import {
  damaged,
  requireCondition,
  StoreError,
  type Condition,
  type Entry,
  type KeyRange,
  type Scan,
  type Store,
  type Write,
} from './store.js';

// A second open of a folder by the process that holds it would release LevelDB's lock, so it never gets that far.
const openFolders = new Set<string>();

const ENTRIES_AT_ONCE = 1000;
const BYTES_AT_ONCE = { highWaterMarkBytes: 256 * 1024 };
/** So few take less time than handing them to another thread does. */
const READS_IN_PLACE = 8;
/** With LevelDB's own, most of a busy log's time goes into rewriting small files of random keys. */
const SIZES = { writeBufferSize: 32 * 1024 * 1024, maxFileSize: 16 * 1024 * 1024 };
/** LevelDB writes when it opens a store, and passes on the system's words alone. */
const CANNOT_WRITE = /no space left|quota exceeded|file too large|read-only file system|permission denied/i;

/** `Level` is typed as what browsers can do too. */
interface Compactable {
  compactRange(start: Buffer, end: Buffer): Promise<void>;
}

export class LevelStore implements Store {
  readonly #db: Level<Buffer, Buffer>;
  readonly #commits: CommitCount;
  readonly #halt = new AbortController();
  readonly #oneAtATime = pLimit(1);
  readonly #reads = new OpenReads();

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
    const db = new Level<Buffer, Buffer>(path, { keyEncoding: 'buffer', valueEncoding: 'buffer', ...SIZES });
    try {
      await db.open({ createIfMissing: create });
      return new LevelStore(db, CommitCount.open(path, await db.keys({ ...COUNT_KEYS, limit: 3 }).all()));
    } catch (error) {
      await db.close();
      openFolders.delete(path);
      if (error instanceof StoreError) throw error;
      const cause = ((error as Error).cause ?? error) as Error & { code?: string };
      if (cause.code === 'LEVEL_LOCKED') throw locked;
      // A full disk must not pass for damage, for which the cure is to give the store up.
      const code = CANNOT_WRITE.test(cause.message) ? 'write-failed' : 'damaged';
      throw new StoreError(code, `the store in ${folder} cannot be opened: ${cause.message}`, { cause });
    }
  }

  get halted(): AbortSignal {
    return this.#halt.signal;
  }

  halt(reason: StoreError, parting?: readonly Write[]): void {
    if (parting && !this.halted.aborted) this.#oneAtATime(() => this.#write(parting)).catch(() => undefined);
    this.#halt.abort(reason);
  }

  async get(key: Buffer): Promise<Buffer | undefined> {
    return (await this.getMany([key]))[0];
  }

  async getMany(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    try {
      if (keys.length <= READS_IN_PLACE) return keys.map((key) => this.#db.getSync(key));
      return await this.#reads.track(this.#db.getMany(keys));
    } catch (error) {
      return this.#failedRead(error as Error);
    }
  }

  async scan(range: Scan): Promise<Entry[]> {
    const pairs = await this.#reads.track(this.#db.iterator(range).all()).catch(this.#failedRead);
    return pairs.map(([key, value]) => ({ key, value }));
  }

  async *entries(range?: KeyRange): AsyncGenerator<Entry> {
    const iterator = this.#db.iterator({ ...(range ?? { lt: COUNT_KEYS.gte }), ...BYTES_AT_ONCE });
    const endRead = this.#reads.begin();
    try {
      for (let pairs; (pairs = await iterator.nextv(ENTRIES_AT_ONCE).catch(this.#failedRead)).length > 0;) {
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
        // After one failed write LevelDB reports success for writes that it then loses.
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
    // A compaction drops a value only where it merges two files, and the first may put old and new into one. So the
    // keys are written again for a second to merge with that file. The third deletes files that reads had kept.
    await compact();
    await this.#commit(async () => (await this.getMany(sorted)).map((value, slot) => ({ key: sorted[slot]!, value })));
    await compact();
    await compact();
    // A compaction that fails says nothing, but then every write does.
    await this.commit([{ key: Buffer.of(0), value: undefined }]);
  }

  readonly #failedRead = (error: Error & { code?: string }): never => {
    throw error.code === 'LEVEL_CORRUPTION' ? damaged(this, error.message) : error;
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
    this.#commits.advance();
  }

  close(): Promise<void> {
    return this.#oneAtATime(async () => {
      // By now the folder may belong to another store.
      if (this.#db.status === 'closed') return;
      await this.#db.close();
      this.#commits.close();
      openFolders.delete(this.#db.location);
    });
  }
}
