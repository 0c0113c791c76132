// Removes deleted values from PostgreSQL's files, by copying the live rows to a new table and dropping the old one.
// VACUUM is not enough, since it frees the space of a row without clearing it, and VACUUM FULL stops every read and
// write until it ends. Here a trigger repeats each write in the new table while the rows are copied in small batches,
// so the store is locked only for one batch at a time, and for the final change of names.

import { setTimeout as sleep } from 'node:timers/promises';
import { StoreUnavailable } from '../store.js';
import type { Database, Session } from './database.js';
import { LOCKS, PURGED_COMMENT, type StoreLocation } from './schema.js';

const ROWS_PER_BATCH = 500;
const BYTES_PER_BATCH = 1 << 20;
/** How long a statement may wait for a lock, while others queue behind it. */
const LOCK_WAIT_MS = 50;
const POLL_MS = 50;
const LOCK_RETRY_MS = 500;
const LOCK_NOT_AVAILABLE = '55P03';

/** Whether the files may hold values that were deleted by a release that did not purge. */
export async function owesRewrite({ query, location }: Pick<Database, 'query' | 'location'>): Promise<boolean> {
  const rows = await query(`SELECT WHERE obj_description($1::regclass, 'pg_class') = $2`, [
    location.head,
    PURGED_COMMENT,
  ]);
  return rows.length === 0;
}

/**
 * Rewrites the table of entries, once no other process is doing so. If it is interrupted, the table is as it was.
 * @param onBusy is told for how many milliseconds each batch kept the database busy.
 */
export async function rewriteEntries(
  database: Database,
  signal: AbortSignal,
  onBusy: (ms: number) => void,
): Promise<void> {
  const session = await database.session('purge');
  try {
    await new Rewrite(session, database.location, signal).run(onBusy);
  } finally {
    // Closing the connection frees its lock.
    session.release(true);
  }
}

class Rewrite {
  readonly #session: Session;
  readonly #location: StoreLocation;
  readonly #signal: AbortSignal;
  readonly #next: string;
  readonly #repeatWrite: string;

  constructor(session: Session, location: StoreLocation, signal: AbortSignal) {
    this.#session = session;
    this.#location = location;
    this.#signal = signal;
    this.#next = `${location.schema}.entries_next`;
    this.#repeatWrite = `${location.schema}.repeat_write`;
  }

  async run(onBusy: (ms: number) => void): Promise<void> {
    const { lockClass, name } = this.#location;
    while ((await this.#query(`SELECT WHERE pg_try_advisory_lock(${lockClass}, ${LOCKS.purge})`)).length === 0)
      await this.#pause(POLL_MS);
    try {
      await this.#dropUnfinished();
      await this.#createNext();
      await this.#copyRows(onBusy);
      await this.#swap();
      if (await owesRewrite({ query: this.#query, location: this.#location })) await this.#purgeStatistics();
    } catch (error) {
      // Free the space at once, since a full disk may be the cause. After a stop, the next rewrite does this.
      if (!this.#signal.aborted) await this.#dropUnfinished().catch(() => undefined);
      // The driver's error can hold the values of a row, so only its message is kept.
      throw new StoreUnavailable(`cannot purge ${name}: ${(error as Error).message}`);
    }
  }

  async #dropUnfinished(): Promise<void> {
    if ((await this.#query('SELECT WHERE to_regclass($1) IS NOT NULL', [this.#next])).length === 0) return;
    await this.#alter(`DROP FUNCTION IF EXISTS ${this.#repeatWrite} CASCADE; DROP TABLE ${this.#next}`);
  }

  /** Creates the new table with the old one's tablespace, owner and grants, and the trigger that keeps it current. */
  async #createNext(): Promise<void> {
    const { entries, createEntriesSql } = this.#location;
    const settings = await this.#query<{ sql: string }>(
      `SELECT format('ALTER TABLE %s OWNER TO %s;', $2::text, relowner::regrole) AS sql
        FROM pg_class WHERE oid = $1::regclass
      UNION ALL SELECT format('ALTER TABLE %s SET TABLESPACE %I;', $2::text, spcname)
        FROM pg_class JOIN pg_tablespace ON pg_tablespace.oid = reltablespace WHERE pg_class.oid = $1::regclass
      UNION ALL SELECT format('GRANT %s ON %s TO %s;', privilege_type, $2::text,
          CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM pg_class, aclexplode(relacl) WHERE oid = $1::regclass`,
      [entries, this.#next],
    );
    await this.#alter(`
      ${createEntriesSql(this.#next)}
      ${settings.map(({ sql }) => sql).join('\n')}
      CREATE OR REPLACE FUNCTION ${this.#repeatWrite}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF TG_OP = 'DELETE' THEN DELETE FROM ${this.#next} WHERE key = OLD.key;
        ELSE INSERT INTO ${this.#next} VALUES (NEW.key, NEW.value)
          ON CONFLICT (key) DO UPDATE SET value = excluded.value;
        END IF;
        RETURN NULL;
      END $$;
      CREATE TRIGGER repeat_write AFTER INSERT OR UPDATE OR DELETE ON ${entries}
        FOR EACH ROW EXECUTE FUNCTION ${this.#repeatWrite}()`);
  }

  /**
   * Copies each batch under the write lock, so that no row can be deleted between its reading and its copy. The batches
   * need no sync, since the commit of the swap syncs all before it.
   */
  async #copyRows(onBusy: (ms: number) => void): Promise<void> {
    const { entries, lockClass } = this.#location;
    for (let from = ''; ;) {
      const start = performance.now();
      const [last] = await this.#query<{ key: Buffer }>(`
        SET LOCAL synchronous_commit = off;
        SELECT pg_advisory_xact_lock(${lockClass}, ${LOCKS.write});
        WITH batch AS (
          SELECT key, value FROM (
            SELECT key, value, sum(length(value)) OVER (ORDER BY key) - length(value) AS before
            FROM (
              SELECT * FROM ${entries} WHERE key >= decode('${from}', 'hex') ORDER BY key LIMIT ${ROWS_PER_BATCH}
            ) AS next
          ) AS sized WHERE before < ${BYTES_PER_BATCH}
        ), copied AS (INSERT INTO ${this.#next} SELECT * FROM batch ON CONFLICT DO NOTHING)
        SELECT key FROM batch ORDER BY key DESC LIMIT 1`);
      if (!last) return;
      from = `${last.key.toString('hex')}00`;
      const tookMs = performance.now() - start;
      onBusy(tookMs);
      // Leave the write lock to writers for at least half of the time.
      await this.#pause(tookMs);
    }
  }

  async #swap(): Promise<void> {
    const { schema, entries } = this.#location;
    // A snapshot from before the last batch, such as that of a pg_dump, would find rows missing in the new table.
    await this.#waitForOpenSnapshots();
    await this.#alter(`
      DROP TABLE ${entries};
      DROP FUNCTION ${this.#repeatWrite};
      ALTER TABLE ${this.#next} RENAME TO entries;
      ALTER INDEX ${schema}.entries_next_pkey RENAME TO entries_pkey`);
  }

  /**
   * Earlier releases let ANALYZE copy sample values into the catalog. PostgreSQL skips this VACUUM unless the role owns
   * the database.
   */
  async #purgeStatistics(): Promise<void> {
    await this.#waitForOpenSnapshots();
    await this.#query(`SET lock_timeout = ${LOCK_WAIT_MS}`);
    await this.#retryWhileLocked('VACUUM FULL pg_catalog.pg_statistic');
    await this.#query(`RESET lock_timeout; COMMENT ON TABLE ${this.#location.head} IS '${PURGED_COMMENT}'`);
  }

  /**
   * Runs statements that lock the table, in one transaction. The first lock holds up no read or write, and waiting for
   * it makes autovacuum give way. The second lets the commit that is under way end.
   */
  #alter(sql: string): Promise<void> {
    const { entries, lockClass } = this.#location;
    return this.#retryWhileLocked(`
      SET LOCAL lock_timeout = '10s';
      LOCK TABLE ${entries} IN SHARE UPDATE EXCLUSIVE MODE;
      DO $$ BEGIN
        IF to_regclass('${this.#next}') IS NOT NULL THEN
          LOCK TABLE ${this.#next} IN SHARE UPDATE EXCLUSIVE MODE;
        END IF;
      END $$;
      SELECT pg_advisory_xact_lock(${lockClass}, ${LOCKS.write});
      SET LOCAL lock_timeout = ${LOCK_WAIT_MS};
      ${sql}`);
  }

  async #retryWhileLocked(sql: string): Promise<void> {
    for (;;) {
      try {
        return void (await this.#query(sql));
      } catch (error) {
        if ((error as { code?: string }).code !== LOCK_NOT_AVAILABLE) throw error;
      }
      await this.#pause(LOCK_RETRY_MS);
      await this.#waitForOpenSnapshots();
    }
  }

  /** Waits, with no lock held, until the transactions that now have a snapshot of this database have ended. */
  async #waitForOpenSnapshots(): Promise<void> {
    let open: string[] | null = null;
    for (;;) {
      // Autovacuum has no user, and reads no rows for anyone.
      const rows: { id: string }[] = await this.#query(
        `SELECT virtualxid AS id FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'virtualxid' AND granted AND datname = current_database() AND pid <> pg_backend_pid()
          AND backend_xmin IS NOT NULL AND usesysid IS NOT NULL AND ($1::text[] IS NULL OR virtualxid = ANY ($1))`,
        [open],
      );
      if (rows.length === 0) return;
      open = rows.map(({ id }) => id);
      await this.#pause(POLL_MS);
    }
  }

  /** Unlike the session's own `query`, this keeps the connection after an error, and with it the lock on purging. */
  readonly #query = async <Row extends object>(text: string, values?: unknown[]): Promise<Row[]> =>
    [await this.#session.client.query<Row>(text, values)].flat().at(-1)!.rows;

  #pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds, undefined, { signal: this.#signal });
  }
}
