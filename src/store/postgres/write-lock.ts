import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { pack, toByteString } from '../keys.js';
import { requireCondition, StoreUnavailable, type Condition, type Write } from '../store.js';
import type { Database, Session } from './database.js';
import { PostgresReader } from './reads.js';
import { byteaArray, LOCKS } from './schema.js';

/** How long the lock's holder may send nothing before a waiting process ends its connection. */
const EVICT_AFTER_MS = 5000;
const WATCH_MS = 1000;
/**
 * A holder that is still working after this many pings is taken to be stuck. It stops pinging, so it can be evicted.
 */
const MAX_PINGS = 5;
/** PostgreSQL's own limit on an idle holder. It matters when the waiter's role may not end other connections. */
const IDLE_TIMEOUT_MS = 15_000;
/** The pause before each attempt to find out whether a commit whose answer was lost took effect. */
const RECHECK_PAUSES_MS = [0, 250, 1000];

/**
 * Pings on the lock's connection. The holder does its reads on other connections, and would otherwise look frozen.
 * @returns a function that stops the pings, and resolves once the last has been answered.
 */
function keepAlive({ query }: Session): () => Promise<unknown> {
  let ping: Promise<unknown> = Promise.resolve();
  let pingsLeft = MAX_PINGS;
  const timer = setInterval(() => {
    if (pingsLeft-- > 0) ping = ping.then(() => query('SELECT')).catch(() => undefined);
  }, WATCH_MS);
  return () => {
    clearInterval(timer);
    return ping;
  };
}

/**
 * Runs one write transaction at a time across all processes. They get the lock in the order in which they asked for it,
 * because PostgreSQL queues the waiters of an advisory lock.
 */
export class WriteLock {
  readonly #database: Database;
  readonly #oneAtATime = pLimit(1);
  /**
   * A key of this process alone. Each commit writes a new attempt number to it, so that if the answer to COMMIT is
   * lost, reading the key shows whether the commit took effect.
   */
  readonly #attemptKey = pack(Buffer.of(0xff), randomBytes(16));
  #attempts = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  /**
   * Runs `work` under the write lock. It may commit once, which releases the lock.
   * @throws `conflict`, or `StoreUnavailable`, after which the commit may or may not have taken effect.
   */
  run<T>(work: (commit: (writes: Iterable<Write>, condition?: Condition) => Promise<void>) => Promise<T>): Promise<T> {
    return this.#oneAtATime(async () => {
      const session = await this.#begin();
      const stopPinging = keepAlive(session);
      let hasCommitted = false;
      try {
        return await work(async (writes, condition) => {
          if (hasCommitted) throw new Error('only one commit may be made under the write lock');
          await stopPinging();
          if (condition)
            requireCondition(
              condition,
              await new PostgresReader(this.#database.location, session.query).get(condition.key),
            );
          hasCommitted = true;
          await this.#commit(session, writes);
        });
      } finally {
        await stopPinging();
        if (!hasCommitted) await session.query('ROLLBACK').catch(() => undefined);
        session.release();
      }
    });
  }

  /** Waits for the transactions that are under way or queued, and then deletes this process's attempt key. */
  async close(): Promise<void> {
    await this.#oneAtATime(() => undefined);
    if (this.#attempts === 0) return;
    const { query, location } = this.#database;
    await query(`DELETE FROM ${location.entries} WHERE key = $1`, [this.#attemptKey]).catch(() => undefined);
  }

  async #begin(): Promise<Session> {
    const { lockClass } = this.#database.location;
    const session = await this.#database.session('writeLock');
    const watch = setInterval(() => void this.#evictFrozenHolder().catch(() => undefined), WATCH_MS);
    try {
      await this.#database.poll(
        session.query,
        `BEGIN; SET LOCAL idle_in_transaction_session_timeout = ${IDLE_TIMEOUT_MS};
        SELECT pg_advisory_xact_lock(${lockClass}, ${LOCKS.write});`,
      );
      return session;
    } catch (error) {
      session.release(true);
      throw error;
    } finally {
      clearInterval(watch);
    }
  }

  /**
   * Ends the connection of a holder that has been idle for too long. This is safe: the holder can only commit on that
   * connection, so it can do no harm when it wakes.
   */
  async #evictFrozenHolder(): Promise<void> {
    const { query, location } = this.#database;
    await query(`
      SELECT pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE datname = current_database() AND wait_event_type = 'Client'
        AND state_change < now() - interval '${EVICT_AFTER_MS} ms'
        AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted
          AND classid = ${location.lockClass} AND objid = ${LOCKS.write} AND objsubid = 2)`);
  }

  async #commit({ query }: Session, writes: Iterable<Write>): Promise<void> {
    const { entries, head, channel } = this.#database.location;
    const attempt = pack(++this.#attempts);
    // One SQL statement cannot change a row twice, so keep only the last write to each key.
    const lastWrites = [...new Map(Array.from(writes, (write) => [toByteString(write.key), write])).values()];
    const puts = lastWrites.filter(({ value }) => value).concat({ key: this.#attemptKey, value: attempt });
    const deleted = lastWrites.filter(({ value }) => !value);
    const [{ commits }] = (await query(
      `WITH put AS (
        INSERT INTO ${entries} SELECT * FROM unnest($1::bytea[], $2::bytea[])
        ON CONFLICT (key) DO UPDATE SET value = excluded.value
      ), deleted AS (DELETE FROM ${entries} WHERE key = ANY ($3::bytea[]))
      UPDATE ${head} SET commits = commits + 1 RETURNING commits, pg_notify('${channel}', '')`,
      [puts.map(({ key }) => key), puts.map(({ value }) => value!), deleted.map(({ key }) => key)].map(byteaArray),
    )) as [{ commits: string }];
    try {
      await query('COMMIT');
      this.#database.recordOwnCommit(Number(commits));
    } catch (error) {
      if (!(await this.#wasStored(attempt))) throw error;
    }
  }

  /**
   * Whether a commit whose answer was lost took effect. It takes the write lock first, which proves that the lost
   * transaction has ended. The result is also false if the database stays unreachable.
   */
  async #wasStored(attempt: Buffer): Promise<boolean> {
    for (const pause of RECHECK_PAUSES_MS) {
      await sleep(pause);
      try {
        const { query, release } = await this.#begin();
        const found = await new PostgresReader(this.#database.location, query)
          .get(this.#attemptKey)
          .finally(() => release(true));
        return found?.equals(attempt) ?? false;
      } catch (error) {
        if (!(error instanceof StoreUnavailable)) throw error;
      }
    }
    return false;
  }
}
