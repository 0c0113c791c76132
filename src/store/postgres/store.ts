// This folder implements `Store` on PostgreSQL, where several processes can share one store. Start with `PostgresStore`
// below. write-lock.ts makes the commits, database.ts manages the connections, and rewrite.ts purges. Only the holder
// of the write lock may commit, and a process must halt if the database has fewer commits than it has seen.

import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import {
  IDENTITY_KEY,
  StoreError,
  type Commit,
  type Condition,
  type Entry,
  type KeyRange,
  type SharedAccess,
  type Store,
  type StoreView,
  type Write,
} from '../store.js';
import { Database, type Session } from './database.js';
import { PostgresReader } from './reads.js';
import { owesRewrite, rewriteEntries } from './rewrite.js';
import { LOCKS, StoreLocation } from './schema.js';
import { WriteLock } from './write-lock.js';

const BEGIN_SNAPSHOT = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';
/** The rest after a purge, as a multiple of the time for which it kept the database busy. */
const REST_PER_REWRITE = 50;
const MIN_REST_MS = 500;

export interface PostgresOptions {
  create?: boolean;
  /** Set by a server, which shares the store. Otherwise this process locks all others out, as it does on Level. */
  shared?: boolean;
  /** Committed if the store is halted as `stale`, so that other processes find out too. */
  writesIfStale?: readonly Write[];
}

/** A store in one schema of a PostgreSQL database. */
export class PostgresStore implements Store {
  readonly get: Store['get'];
  readonly getMany: Store['getMany'];
  readonly scan: Store['scan'];
  readonly shared: SharedAccess | undefined;
  readonly purgesAllKeys = true;
  copy: Store['copy'];

  readonly #database: Database;
  readonly #writeLock: WriteLock;
  readonly #writesIfStale: readonly Write[] | undefined;
  readonly #halt = new AbortController();
  readonly #closing = new AbortController();
  readonly #onePurgeAtATime = pLimit(1);
  #restUntil = 0;
  /** The connection on which a command holds its exclusive lock, or on which a server listens for commits. */
  #dedicatedSession: Session | undefined;
  #currentPoll: Promise<void> = Promise.resolve();
  #nextPoll: Promise<void> | undefined;
  #finalCommit: Promise<unknown> | undefined;
  #closed: Promise<void> | undefined;

  private constructor(location: StoreLocation, { shared = false, writesIfStale }: PostgresOptions) {
    const database = new Database(location, shared, { onRollback: (error) => this.halt(error) });
    this.#writesIfStale = writesIfStale;
    this.#database = database;
    this.#writeLock = new WriteLock(database);
    ({ get: this.get, getMany: this.getMany, scan: this.scan } = new PostgresReader(location, database.query));
    if (!shared) return;
    this.shared = {
      get changes() {
        return database.changes;
      },
      get generation() {
        return database.generation;
      },
      poll: () => this.#poll(),
      withWriteLock: (work) => this.#withWriteLock(work),
      snapshot: (read) => this.#snapshot(read),
      listen: (onCommit) => this.#listen(onCommit),
    };
  }

  /** @throws `locked`, `foreign`, `StoreUnavailable`, or `missing` unless `create` is set. */
  static async open(url: string, options: PostgresOptions = {}): Promise<PostgresStore> {
    const location = new StoreLocation(url);
    const store = new PostgresStore(location, options);
    try {
      const session = await store.#database.session('dedicated', (client) =>
        location.prepare(client, options.create ?? false),
      );
      if (options.shared) session.release();
      else await store.#lockExclusively(session);
      await store.#detectCopy();
      return store;
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  get halted(): AbortSignal {
    return this.#halt.signal;
  }

  /** The final writes never replace an existing value, since another process may have left a more specific mark. */
  halt(reason: StoreError, finalWrites = reason.code === 'stale' ? this.#writesIfStale : undefined): void {
    if (this.halted.aborted) return;
    this.#halt.abort(reason);
    if (!finalWrites) return;
    // Use a new `Database`. After a rollback the existing one fails every poll, and so could not get the write lock.
    const write = async (): Promise<void> => {
      const database = new Database(this.#database.location, false, { onRollback: () => undefined });
      const writeLock = new WriteLock(database);
      const { getMany } = new PostgresReader(database.location, database.query);
      await writeLock
        .run(async (commit) => {
          const found = await getMany(finalWrites.map(({ key }) => key));
          await commit(finalWrites.filter((_, slot) => !found[slot]));
        })
        .finally(() => writeLock.close().then(() => database.close()));
    };
    this.#finalCommit = write().catch(() => undefined);
  }

  async *entries(range?: KeyRange): AsyncGenerator<Entry> {
    const { query, release } = await this.#database.session('reads');
    try {
      await query(BEGIN_SNAPSHOT);
      yield* new PostgresReader(this.#database.location, query).entries(range);
    } finally {
      await query('COMMIT').catch(() => undefined);
      release();
    }
  }

  async commit(writes: Iterable<Write>, condition?: Condition): Promise<void> {
    // Count this commit as a change, so that every `CachedState` reloads without having to be told about it.
    await this.#withWriteLock((commit) => commit(writes, condition)).finally(() => this.#database.changes++);
  }

  /** Rewrites the whole table. A server rests between rewrites, so that no tenant can keep the database busy. */
  purge(_keys: readonly Buffer[], signal?: AbortSignal): Promise<void> {
    const stop = AbortSignal.any([this.#closing.signal, ...(signal ? [signal] : [])]);
    return this.#onePurgeAtATime(async () => {
      await sleep(Math.max(0, this.#restUntil - performance.now()), undefined, { signal: stop });
      let busyMs = 0;
      await rewriteEntries(this.#database, stop, (ms) => (busyMs += ms)).finally(() => {
        if (this.shared) this.#restUntil = performance.now() + Math.max(MIN_REST_MS, busyMs * REST_PER_REWRITE);
      });
    });
  }

  owesPurge(): Promise<boolean> {
    return owesRewrite(this.#database);
  }

  close(): Promise<void> {
    return (this.#closed ??= (async () => {
      this.#closing.abort();
      await Promise.all([this.#writeLock.close(), this.#finalCommit]);
      this.#dedicatedSession?.client.removeAllListeners('end');
      // Unlock explicitly. Closing the connection frees the lock too late for a command that follows at once.
      await this.#dedicatedSession?.query('SELECT pg_advisory_unlock_all()').catch(() => undefined);
      this.#dedicatedSession?.release(true);
      await this.#database.close();
    })());
  }

  async #detectCopy(): Promise<void> {
    const { location, query } = this.#database;
    const write = { key: IDENTITY_KEY, value: await location.identity(query) };
    const stored = await this.get(IDENTITY_KEY);
    // A new store has no identity yet, and nor has one of release 0.1.0. Losing this write loses nothing else.
    if (!stored)
      await query(`INSERT INTO ${location.entries} VALUES ($1, $2) ON CONFLICT DO NOTHING`, [write.key, write.value]);
    else if (!stored.equals(write.value))
      this.copy = { accept: (writes) => this.commit([...writes, write]).then(() => (this.copy = undefined)) };
  }

  async #lockExclusively(session: Session): Promise<void> {
    const { lockClass, name } = this.#database.location;
    this.#dedicatedSession = session;
    // Wait up to a second, because the connections of a server that has just stopped take a moment to close.
    await session.query(`SET lock_timeout = '1s'; SELECT pg_advisory_lock(${lockClass}, ${LOCKS.open})`).catch(() => {
      throw new StoreError('locked', `${name} is locked: another process is using it`);
    });
    session.client.on('end', () => this.halt(new StoreError('write-failed', `the lock on ${name} was lost`)));
  }

  #withWriteLock<T>(work: (commit: Commit) => Promise<T>): Promise<T> {
    return this.#writeLock.run((commit) =>
      work(async (writes, condition) => {
        this.halted.throwIfAborted();
        await commit(writes, condition).catch((error: unknown) => {
          if (error instanceof StoreError) this.halt(error);
          // A server can retry when its database is back. A command cannot rely on still holding its lock, so it halts.
          else if (this.shared) throw error;
          else this.halt(new StoreError('write-failed', `a write to the store failed: ${(error as Error).message}`));
        });
        this.halted.throwIfAborted();
      }),
    );
  }

  /**
   * Polls the database. The query under way may be too old for a new caller, so all who call meanwhile share the next.
   */
  #poll(): Promise<void> {
    const start = (): Promise<void> => {
      this.#nextPoll = undefined;
      return (this.#currentPoll = this.#database.poll(this.#database.query));
    };
    return (this.#nextPoll ??= this.#currentPoll.then(start, start));
  }

  async #snapshot<T>(read: (view: StoreView) => Promise<T>): Promise<T> {
    const { query, release } = await this.#database.session('reads');
    const { get, getMany, scan } = new PostgresReader(this.#database.location, query);
    try {
      await query(BEGIN_SNAPSHOT);
      return await read({ get, getMany, scan, halt: (...args) => this.halt(...args) });
    } finally {
      await query('COMMIT').catch(() => undefined);
      release();
    }
  }

  async #listen(onCommit: () => void): Promise<void> {
    if (this.#dedicatedSession || this.#closed) return;
    const session = (this.#dedicatedSession = await this.#database.session('dedicated'));
    const drop = (): void => {
      session.release(true);
      if (this.#dedicatedSession === session) this.#dedicatedSession = undefined;
    };
    session.client.on('end', drop).on('notification', onCommit);
    await session.query(`LISTEN ${this.#database.location.channel}`).catch(drop);
  }
}
