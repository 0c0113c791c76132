import pg from 'pg';
import { StoreError, StoreUnavailable } from '../store.js';
import { LOCKS, type StoreLocation, type Query } from './schema.js';

const CONNECT_MS = 5000;
const QUERY_MS = 30_000;
/** `dedicated` connections do the setup, hold a command's exclusive lock, or listen for notifications. */
const POOL_SIZES = { reads: 8, writeLock: 1, dedicated: 2, purge: 1 };

/** A connection taken from a pool. A failed query closes it, which ends its transaction and frees its locks. */
export interface Session {
  query: Query;
  client: pg.PoolClient;
  release(broken?: boolean): void;
}

interface StateRow {
  commits: string;
  generation: string;
  unsafe: string | null;
}

export interface DatabaseEvents {
  /** Called when the database is found to have lost commits that this process saw. */
  onRollback(error: StoreError): void;
}

/** Describes an error of the driver. That can hold the values of a row, so only its message is kept. */
export function unavailable({ name }: StoreLocation, cause: unknown): StoreUnavailable {
  const { message, code } = cause as { message?: string; code?: string };
  const why = message?.includes('client password must be')
    ? 'it asks for a password: add ?password_file=PATH to its URL, or set PGPASSWORD'
    : message || code;
  return new StoreUnavailable(`cannot use ${name}: ${why}`);
}

/** If the driver itself gives up a login, it leaves the socket open, and the process waits a minute for the server. */
class ClosingClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    this.connection.once('error', () => this.connection.stream.destroy());
  }
}

/**
 * The connection pools of one store, and what this process has learnt through them about the database's state. Every
 * new connection is checked before use, because after a failover it may lead to a server that lacks some commits.
 */
export class Database {
  /** The highest commit count that this process has seen. */
  commits = 0;
  /** Rises when a poll finds a new generation, or commits that were not reported to `recordOwnCommit`. */
  changes = 0;
  /** PostgreSQL's start time, which changes when the server is restarted or replaced. */
  generation = '';
  readonly location: StoreLocation;
  readonly #pools: Record<keyof typeof POOL_SIZES, pg.Pool>;
  readonly #checkedClients = new WeakSet<pg.PoolClient>();
  readonly #isShared: boolean;
  readonly #events: DatabaseEvents;

  constructor(location: StoreLocation, isShared: boolean, events: DatabaseEvents) {
    this.location = location;
    this.#isShared = isShared;
    this.#events = events;
    const pool = (max: number): pg.Pool =>
      new pg.Pool({
        Client: ClosingClient,
        connectionString: location.connectionString,
        fallback_application_name: 'anchorlog',
        max,
        keepAlive: true,
        connectionTimeoutMillis: CONNECT_MS,
        query_timeout: QUERY_MS,
        idleTimeoutMillis: 60_000,
        // Idle connections must not keep the process alive, so that a log or witness that fails to start exits at once.
        allowExitOnIdle: true,
      })
        // These errors can be ignored, because the next query on a lost connection reports the loss.
        .on('connect', (client) => client.on('error', () => undefined))
        .on('error', () => undefined);
    this.#pools = {
      reads: pool(POOL_SIZES.reads),
      writeLock: pool(POOL_SIZES.writeLock),
      dedicated: pool(POOL_SIZES.dedicated),
      purge: pool(POOL_SIZES.purge),
    };
  }

  /**
   * Takes a connection from one of the pools. The caller must release it.
   * @param prepare runs on the connection before it is checked.
   * @throws `StoreUnavailable`, or whatever `poll` throws.
   */
  async session(kind: keyof typeof POOL_SIZES, prepare?: (client: pg.PoolClient) => Promise<void>): Promise<Session> {
    const client = await this.#pools[kind].connect().catch(this.#throwUnavailable);
    let isReleased = false;
    const release = (broken = false): void => {
      if (!isReleased) client.release(broken);
      isReleased = true;
    };
    const query: Query = async <Row extends object>(text: string, values?: unknown[]) => {
      try {
        if (isReleased) throw new Error('the connection was closed');
        // For SQL with several statements the driver returns one result each. Only the last is wanted.
        return [await client.query<Row>(text, values)].flat().at(-1)!.rows;
      } catch (error) {
        release(true);
        return this.#throwUnavailable(error);
      }
    };
    try {
      await prepare?.(client).catch(this.#throwUnavailable);
      if (!this.#checkedClients.has(client)) await this.#checkConnection(query);
      this.#checkedClients.add(client);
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
   * Reads the database's commit count and generation, and checks that it is safe to use.
   * @param sqlBefore statements to run first, in the same round trip.
   * @throws `stale` if the commit count went down, or `StoreUnavailable` if the database could lose acknowledged
   * commits.
   */
  async poll(query: Query, sqlBefore = ''): Promise<void> {
    // Compare with what was known before the query, since other queries may see later commits while this one runs.
    const { commits: commitsBefore, generation: generationBefore } = this;
    const [state] = await query<StateRow>(`${sqlBefore}
      SELECT commits, extract(epoch FROM pg_postmaster_start_time())::text AS generation,
        CASE WHEN pg_is_in_recovery() THEN 'is a standby'
          WHEN current_setting('fsync') = 'off' THEN 'has fsync off, and could lose what it acknowledged'
          WHEN current_setting('synchronous_commit') = 'off' THEN 'has synchronous_commit off, and could lose what it acknowledged'
        END AS unsafe FROM ${this.location.head}`);
    if (state?.unsafe) throw new StoreUnavailable(`the database of ${this.location.name} ${state.unsafe}`);
    const commits = Number(state?.commits ?? -1);
    if (commits < commitsBefore) {
      const cause = `${this.location.name} has ${commits} commits, and had ${commitsBefore}`;
      const error = new StoreError('stale', `${cause}: it is a backup or a replica that lagged; see "recover"`);
      this.#events.onRollback(error);
      throw error;
    }
    if (this.generation !== generationBefore && this.generation !== state!.generation) {
      throw new StoreUnavailable(`${this.location.name} was replaced while it was being asked`);
    }
    if (commits > this.commits || state!.generation !== this.generation) this.changes++;
    this.commits = Math.max(this.commits, commits);
    this.generation = state!.generation;
  }

  recordOwnCommit(commits: number): void {
    this.commits = Math.max(this.commits, commits);
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#pools).map((pool) => pool.end()));
  }

  /** Sets up a new connection and checks its server, which may not be the one that earlier connections reached. */
  async #checkConnection(query: Query): Promise<void> {
    // Under a stricter isolation level, a writer would read the store as it was before it got the write lock.
    await this.poll(query, `SET default_transaction_isolation = 'read committed'; SET jit = off;`);
    if (!this.#isShared) return;
    // Servers hold this lock in shared mode, and a command that needs the store to itself holds it exclusively.
    const granted = await query(`SELECT WHERE pg_try_advisory_lock_shared(${this.location.lockClass}, ${LOCKS.open})`);
    if (granted.length === 0)
      throw new StoreUnavailable(`${this.location.name} is locked by a command that is mending it`);
  }

  readonly #throwUnavailable = (cause: unknown): never => {
    throw cause instanceof StoreError ? cause : unavailable(this.location, cause);
  };
}
