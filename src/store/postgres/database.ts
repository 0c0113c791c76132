import pg from 'pg';
import { StoreError, StoreUnavailable } from '../store.js';
import type { Query } from './reads.js';
import { LOCKS, type Place } from './schema.js';

const CONNECT_MS = 5000;
const QUERY_MS = 30_000;
const POOL_SIZES = { reads: 8, turns: 1, own: 2 };

/** A connection in hand. Once a query has failed it is closed, which ends its transaction and frees its locks. */
export interface Session {
  query: Query;
  client: pg.PoolClient;
  release(broken?: boolean): void;
}

interface State {
  commits: string;
  generation: string;
  unsafe: string | null;
}

export interface DatabaseEvents {
  /** The database has lost commits that this process saw. */
  onOld(error: StoreError): void;
}

/** The connections to one store, each of which is looked at before it is used, and what they have shown of it. */
export class Database {
  /** The most commits that this process has seen it have. */
  commits = 0;
  /** Counts the times that those rose by other commits than the ones that `noteOwn` was told of. */
  changes = 0;
  /** Differs after the server was restarted or replaced. */
  generation = '';
  readonly place: Place;
  readonly #pools: Record<keyof typeof POOL_SIZES, pg.Pool>;
  readonly #vetted = new WeakSet<pg.PoolClient>();
  readonly #isShared: boolean;
  readonly #events: DatabaseEvents;

  constructor(place: Place, isShared: boolean, events: DatabaseEvents) {
    this.place = place;
    this.#isShared = isShared;
    this.#events = events;
    const pool = (max: number): pg.Pool =>
      new pg.Pool({
        ...{ connectionString: place.connectionString, fallback_application_name: 'anchorlog', max, keepAlive: true },
        ...{ connectionTimeoutMillis: CONNECT_MS, query_timeout: QUERY_MS, idleTimeoutMillis: 60_000 },
        // A server that fails to start must end at once.
        allowExitOnIdle: true,
      })
        // The next query on a connection that was lost says so.
        .on('connect', (client) => client.on('error', () => undefined))
        .on('error', () => undefined);
    this.#pools = { reads: pool(POOL_SIZES.reads), turns: pool(POOL_SIZES.turns), own: pool(POOL_SIZES.own) };
  }

  /** @param prepare runs before all else. @throws `StoreUnavailable`, or what `look` does. */
  async session(kind: keyof typeof POOL_SIZES, prepare?: (client: pg.PoolClient) => Promise<void>): Promise<Session> {
    const client = await this.#pools[kind].connect().catch(this.#unavailable);
    let isReleased = false;
    const release = (broken = false): void => {
      if (!isReleased) client.release(broken);
      isReleased = true;
    };
    const query: Query = async <Row extends object>(text: string, values?: unknown[]) => {
      try {
        if (isReleased) throw new Error('the connection was closed');
        // A text of several statements gives a result for each.
        return [await client.query<Row>(text, values)].flat().at(-1)!.rows;
      } catch (error) {
        release(true);
        return this.#unavailable(error);
      }
    };
    try {
      await prepare?.(client).catch(this.#unavailable);
      if (!this.#vetted.has(client)) await this.#vet(query);
      this.#vetted.add(client);
      return { query, client, release };
    } catch (error) {
      release(true);
      throw error;
    }
  }

  readonly query: Query = async <Row extends object>(text: string, values?: unknown[]) => {
    const { query, release } = await this.session('reads');
    return query<Row>(text, values).finally(release);
  };

  /**
   * Notes how far the store is, after any statements in `first`.
   * @throws `stale` if it went back, or `StoreUnavailable` if it would not keep what it acknowledges.
   */
  async look(query: Query, first = ''): Promise<void> {
    // What was seen while the query ran may rightly be ahead of its answer.
    const [seen, generation] = [this.commits, this.generation];
    const [state] = await query<State>(`${first}
      SELECT commits, extract(epoch FROM pg_postmaster_start_time())::text AS generation,
        CASE WHEN pg_is_in_recovery() THEN 'is a standby'
          WHEN current_setting('fsync') = 'off' THEN 'has fsync off, and could lose what it acknowledged'
          WHEN current_setting('synchronous_commit') = 'off' THEN 'has synchronous_commit off, and could lose what it acknowledged'
        END AS unsafe FROM ${this.place.head}`);
    if (state?.unsafe) throw new StoreUnavailable(`the database of ${this.place.name} ${state.unsafe}`);
    const commits = Number(state?.commits ?? -1);
    if (commits < seen) {
      const cause = `${this.place.name} has ${commits} commits, and had ${seen}`;
      const error = new StoreError('stale', `${cause}: it is a backup or a replica that lagged; see "recover"`);
      this.#events.onOld(error);
      throw error;
    }
    if (this.generation !== generation && this.generation !== state!.generation) {
      throw new StoreUnavailable(`${this.place.name} was replaced while it was being asked`);
    }
    if (commits > this.commits || state!.generation !== this.generation) this.changes++;
    this.commits = Math.max(this.commits, commits);
    this.generation = state!.generation;
  }

  noteOwn(commits: number): void {
    this.commits = Math.max(this.commits, commits);
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#pools).map((pool) => pool.end()));
  }

  /** A new connection may lead to another server than the last one did. */
  async #vet(query: Query): Promise<void> {
    // Under a stricter level, a turn would read the store as it was before it got its lock.
    await this.look(query, `SET default_transaction_isolation = 'read committed'; SET jit = off;`);
    if (!this.#isShared) return;
    const free = await query(`SELECT WHERE pg_try_advisory_lock_shared(${this.place.lockClass}, ${LOCKS.open})`);
    if (free.length === 0) throw new StoreUnavailable(`${this.place.name} is locked by a command that is mending it`);
  }

  readonly #unavailable = (cause: unknown): never => {
    if (cause instanceof StoreError) throw cause;
    const { message, code } = cause as { message?: string; code?: string };
    // The driver's error can hold the values of a row, so only its message is kept.
    throw new StoreUnavailable(`cannot use ${this.place.name}: ${message || code}`);
  };
}
