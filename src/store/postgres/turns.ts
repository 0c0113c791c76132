import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { asText, pack } from '../keys.js';
import { requireCondition, StoreUnavailable, type Condition, type Write } from '../store.js';
import type { Database, Session } from './database.js';
import { Reads } from './reads.js';
import { byteaArray, LOCKS } from './schema.js';

/** How long a process may sit on the turn, saying nothing, while another waits for it. */
const PATIENCE_MS = 5000;
const WATCH_MS = 1000;
/** A turn that takes longer than this many is stuck, and goes silent. */
const MAX_PINGS = 5;
/** The server's own limit, for a waiter whose role may not end the holder's connection. */
const IDLE_MS = 15_000;
const SETTLE_PAUSES_MS = [0, 250, 1000];

/** A turn reads on other connections, and must not look frozen meanwhile. @returns what ends this. */
function keepAlive({ query }: Session): () => Promise<unknown> {
  let ping: Promise<unknown> = Promise.resolve();
  let left = MAX_PINGS;
  const timer = setInterval(() => {
    if (left-- > 0) ping = ping.then(() => query('SELECT')).catch(() => undefined);
  }, WATCH_MS);
  return () => (clearInterval(timer), ping);
}

/** One transaction at a time among all processes, in the order in which they asked: PostgreSQL queues for its locks. */
export class Turns {
  readonly #database: Database;
  readonly #oneAtATime = pLimit(1);
  /** Each commit of this process leaves a new number here, by which one whose answer was lost is found again. */
  readonly #trace = pack(Buffer.of(0xff), randomBytes(16));
  #attempts = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  /** @throws `conflict`, or `StoreUnavailable`, after which the commit may or may not be there. */
  run<T>(work: (commit: (writes: Iterable<Write>, condition?: Condition) => Promise<void>) => Promise<T>): Promise<T> {
    return this.#oneAtATime(async () => {
      const session = await this.#begin();
      const stopPinging = keepAlive(session);
      let hasCommitted = false;
      try {
        return await work(async (writes, condition) => {
          if (hasCommitted) throw new Error('a turn has one commit');
          await stopPinging();
          if (condition)
            requireCondition(condition, await new Reads(this.#database.place, session.query).get(condition.key));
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

  /** Resolves once no turn is under way. */
  async close(): Promise<void> {
    await this.#oneAtATime(() => undefined);
    if (this.#attempts === 0) return;
    const { query, place } = this.#database;
    await query(`DELETE FROM ${place.entries} WHERE key = $1`, [this.#trace]).catch(() => undefined);
  }

  async #begin(): Promise<Session> {
    const { lockClass } = this.#database.place;
    const session = await this.#database.session('turns');
    const watch = setInterval(() => void this.#endFrozenHolder().catch(() => undefined), WATCH_MS);
    try {
      await this.#database.look(
        session.query,
        `BEGIN; SET LOCAL idle_in_transaction_session_timeout = ${IDLE_MS};
        SELECT pg_advisory_xact_lock(${lockClass}, ${LOCKS.turn});`,
      );
      return session;
    } catch (error) {
      session.release(true);
      throw error;
    } finally {
      clearInterval(watch);
    }
  }

  /** Its commit needs its connection, so once that is ended it can do no harm when it wakes. */
  async #endFrozenHolder(): Promise<void> {
    const { query, place } = this.#database;
    await query(`
      SELECT pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE datname = current_database() AND wait_event_type = 'Client'
        AND state_change < now() - interval '${PATIENCE_MS} ms'
        AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted
          AND classid = ${place.lockClass} AND objid = ${LOCKS.turn} AND objsubid = 2)`);
  }

  async #commit({ query }: Session, writes: Iterable<Write>): Promise<void> {
    const { entries, head, channel } = this.#database.place;
    const attempt = pack(++this.#attempts);
    // One statement cannot change a row twice. The last write to a key is the one that counts.
    const last = [...new Map(Array.from(writes, (write) => [asText(write.key), write])).values()];
    const puts = last.filter(({ value }) => value).concat({ key: this.#trace, value: attempt });
    const deleted = last.filter(({ value }) => !value);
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
      this.#database.noteOwn(Number(commits));
    } catch (error) {
      if (!(await this.#wasStored(attempt))) throw error;
    }
  }

  /** The lock shows that the lost transaction is over. False, too, if the database stays away. */
  async #wasStored(attempt: Buffer): Promise<boolean> {
    for (const pause of SETTLE_PAUSES_MS) {
      await sleep(pause);
      try {
        const { query, release } = await this.#begin();
        const found = await new Reads(this.#database.place, query).get(this.#trace).finally(() => release(true));
        return found?.equals(attempt) ?? false;
      } catch (error) {
        if (!(error instanceof StoreUnavailable)) throw error;
      }
    }
    return false;
  }
}
