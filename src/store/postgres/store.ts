import {
  StoreError,
  type Commit,
  type Condition,
  type Entry,
  type KeyRange,
  type Shared,
  type Store,
  type StoreView,
  type Write,
} from '../store.js';
import { Database, type Session } from './database.js';
import { Reads } from './reads.js';
import { LOCKS, Place } from './schema.js';
import { Turns } from './turns.js';

const BEGIN_SNAPSHOT = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';

export interface PostgresOptions {
  create?: boolean;
  /** Set for a server. Without it the store is this process's alone, as one on Level is. */
  shared?: boolean;
  /** Written if the store is halted as `stale`, so that other processes know too. */
  ifOld?: readonly Write[];
}

export class PostgresStore implements Store {
  readonly get: Store['get'];
  readonly getMany: Store['getMany'];
  readonly scan: Store['scan'];
  readonly shared: Shared | undefined;

  readonly #database: Database;
  readonly #turns: Turns;
  readonly #ifOld: readonly Write[] | undefined;
  readonly #halt = new AbortController();
  /** A command's lock, or a server's ear for the commits of others. */
  #own: Session | undefined;
  #looking: Promise<void> = Promise.resolve();
  #nextLook: Promise<void> | undefined;
  #parting: Promise<unknown> | undefined;
  #closed: Promise<void> | undefined;

  private constructor(place: Place, { shared = false, ifOld }: PostgresOptions) {
    const database = new Database(place, shared, { onOld: (error) => this.halt(error) });
    this.#ifOld = ifOld;
    this.#database = database;
    this.#turns = new Turns(database);
    ({ get: this.get, getMany: this.getMany, scan: this.scan } = new Reads(place, database.query));
    if (!shared) return;
    this.shared = {
      get changes() {
        return database.changes;
      },
      get generation() {
        return database.generation;
      },
      look: () => this.#look(),
      inTurn: (work) => this.#inTurn(work),
      snapshot: (read) => this.#snapshot(read),
      listen: (onNews) => this.#listen(onNews),
    };
  }

  /** @throws `locked`, `foreign`, `StoreUnavailable`, or `missing` unless `create` is set. */
  static async open(url: string, options: PostgresOptions = {}): Promise<PostgresStore> {
    const place = new Place(url);
    const store = new PostgresStore(place, options);
    try {
      const session = await store.#database.session('own', (client) => place.prepare(client, options.create ?? false));
      if (options.shared) session.release();
      else await store.#lock(session);
      return store;
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  get halted(): AbortSignal {
    return this.#halt.signal;
  }

  /** A parting write never replaces a value: another process may have left a mark that says more. */
  halt(reason: StoreError, parting = reason.code === 'stale' ? this.#ifOld : undefined): void {
    if (this.halted.aborted) return;
    this.#halt.abort(reason);
    if (!parting) return;
    // A store that went back would refuse this process every turn.
    const write = async (): Promise<void> => {
      const database = new Database(this.#database.place, false, { onOld: () => undefined });
      const turns = new Turns(database);
      const { getMany } = new Reads(database.place, database.query);
      await turns
        .run(async (commit) => {
          const found = await getMany(parting.map(({ key }) => key));
          await commit(parting.filter((_, slot) => !found[slot]));
        })
        .finally(() => turns.close().then(() => database.close()));
    };
    this.#parting = write().catch(() => undefined);
  }

  async *entries(range?: KeyRange): AsyncGenerator<Entry> {
    const { query, release } = await this.#database.session('reads');
    try {
      await query(BEGIN_SNAPSHOT);
      yield* new Reads(this.#database.place, query).entries(range);
    } finally {
      await query('COMMIT').catch(() => undefined);
      release();
    }
  }

  async commit(writes: Iterable<Write>, condition?: Condition): Promise<void> {
    // Whatever is kept in memory is read again, so that it need not know of this commit.
    await this.#inTurn((commit) => commit(writes, condition)).finally(() => this.#database.changes++);
  }

  /** A deleted row is beyond every query. When its bytes leave the files is up to the database: see docs/postgres.md. */
  purge(): Promise<void> {
    return Promise.resolve();
  }

  close(): Promise<void> {
    return (this.#closed ??= (async () => {
      await Promise.all([this.#turns.close(), this.#parting]);
      this.#own?.client.removeAllListeners('end');
      // Closing alone would free the lock too late for a command that follows at once.
      await this.#own?.query('SELECT pg_advisory_unlock_all()').catch(() => undefined);
      this.#own?.release(true);
      await this.#database.close();
    })());
  }

  async #lock(session: Session): Promise<void> {
    const { lockClass, name } = this.#database.place;
    this.#own = session;
    // The connections of a server that has just ended take a moment to go.
    await session.query(`SET lock_timeout = '1s'; SELECT pg_advisory_lock(${lockClass}, ${LOCKS.open})`).catch(() => {
      throw new StoreError('locked', `${name} is locked: another process is using it`);
    });
    session.client.on('end', () => this.halt(new StoreError('write-failed', `the lock on ${name} was lost`)));
  }

  #inTurn<T>(work: (commit: Commit) => Promise<T>): Promise<T> {
    return this.#turns.run((commit) =>
      work(async (writes, condition) => {
        this.halted.throwIfAborted();
        await commit(writes, condition).catch((error: unknown) => {
          if (error instanceof StoreError) this.halt(error);
          else if (this.shared) throw error;
          else this.halt(new StoreError('write-failed', `a write to the store failed: ${(error as Error).message}`));
        });
        this.halted.throwIfAborted();
      }),
    );
  }

  /** All who ask while one query is under way share the next. */
  #look(): Promise<void> {
    const start = (): Promise<void> => {
      this.#nextLook = undefined;
      return (this.#looking = this.#database.look(this.#database.query));
    };
    return (this.#nextLook ??= this.#looking.then(start, start));
  }

  async #snapshot<T>(read: (view: StoreView) => Promise<T>): Promise<T> {
    const { query, release } = await this.#database.session('reads');
    const { get, getMany, scan } = new Reads(this.#database.place, query);
    try {
      await query(BEGIN_SNAPSHOT);
      return await read({ get, getMany, scan, halt: (...args) => this.halt(...args) });
    } finally {
      await query('COMMIT').catch(() => undefined);
      release();
    }
  }

  async #listen(onNews: () => void): Promise<void> {
    if (this.#own || this.#closed) return;
    const session = (this.#own = await this.#database.session('own'));
    const drop = (): void => {
      session.release(true);
      if (this.#own === session) this.#own = undefined;
    };
    session.client.on('end', drop).on('notification', onNews);
    await session.query(`LISTEN ${this.#database.place.channel}`).catch(drop);
  }
}
