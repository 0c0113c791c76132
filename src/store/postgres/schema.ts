import { hash } from 'node:crypto';
import pg from 'pg';
import { StoreError } from '../store.js';

export type Query = <Row extends object>(text: string, values?: unknown[]) => Promise<Row[]>;

const VERSION = 1;
/** The comment on the table `head` once the files hold nothing that a release without purges deleted. */
export const PURGED_COMMENT = 'anchorlog/purged/v1';
const NO_HOST = 'no-host.invalid';
const URL_RULE = 'a store is given as postgres://USER@HOST:PORT/DATABASE, with ?schema=NAME if not "anchorlog"';

/** Where a store is in PostgreSQL: its URL, the names of its tables, and the IDs of its locks and notifications. */
export class StoreLocation {
  /** The URL without its `schema` parameter, which is anchorlog's own and means nothing to the driver. */
  readonly connectionString: string;
  /** Describes the store in messages. It leaves out the user and the password. */
  readonly name: string;
  /** The qualified name of the table of keys and values. */
  readonly entries: string;
  /** The qualified name of the one-row table that holds the format's version and the commit count. */
  readonly head: string;
  /** The first half of the key of each of the store's advisory locks. `LOCKS` has the second halves. */
  readonly lockClass: number;
  /** The channel on which each commit is announced. */
  readonly channel: string;
  /** The schema's name, quoted. */
  readonly schema: string;

  /** @throws `missing` if the text is not a usable URL. */
  constructor(text: string) {
    // `URL` refuses a user with no host, which libpq and pg allow, as in postgres://user@/db?host=/run/postgresql.
    const url = [text, text.replace('@/', `@${NO_HOST}/`)]
      .filter((one) => URL.canParse(one))
      .map((one) => new URL(one))[0];
    const schema = url?.searchParams.get('schema') ?? 'anchorlog';
    if (!url || !/^postgres(ql)?:$/.test(url.protocol)) throw new StoreError('missing', URL_RULE);
    // With an unescaped password, part of it could be parsed as the host or the database, and so appear in messages.
    if ((url.pathname + (url.username ? '' : url.search)).includes('@') || url.hash)
      throw new StoreError('missing', 'percent-encode the password in the URL');
    if (!/^[a-z_][a-z0-9_]{0,62}$/.test(schema)) {
      throw new StoreError('missing', 'a schema is named with up to 63 of a-z, 0-9 and "_"');
    }
    url.searchParams.delete('schema');
    this.connectionString = url.href.replace(`@${NO_HOST}/`, '@/');
    const host = url.searchParams.get('host') ?? url.host.replace(NO_HOST, '');
    this.name = `the schema ${schema} of ${host}${url.pathname}`;
    this.schema = pg.escapeIdentifier(schema);
    this.entries = `${this.schema}.entries`;
    this.head = `${this.schema}.head`;
    this.lockClass = hash('sha256', `anchorlog/${schema}`, 'buffer').readUInt32BE() >>> 1;
    this.channel = `anchorlog_${this.lockClass}`;
  }

  /**
   * Creates the tables if they are absent and `create` is set, and checks their version.
   * @throws `missing` if there are no tables, or `foreign` if they are of another version.
   */
  async prepare(client: pg.ClientBase, create: boolean): Promise<void> {
    const exists = async (kind: 'class' | 'namespace', name: string): Promise<boolean> =>
      (await client.query(`SELECT WHERE to_reg${kind}($1) IS NOT NULL`, [name])).rowCount === 1;
    if (!(await exists('class', this.head))) {
      if (!create) throw new StoreError('missing', `there is no store in ${this.name}`);
      // Take the lock outside the transaction, which otherwise would not see tables made by the lock's last holder.
      await client.query(`SELECT pg_advisory_lock(${this.lockClass}, ${LOCKS.creating})`);
      if (!(await exists('namespace', this.schema))) await client.query(`CREATE SCHEMA ${this.schema}`);
      if (!(await exists('class', this.head))) await client.query(this.#createTablesSql());
      await client.query(`SELECT pg_advisory_unlock(${this.lockClass}, ${LOCKS.creating})`);
    }
    const [row] = (await client.query<{ version: number }>(`SELECT version FROM ${this.head}`)).rows;
    if (row?.version === VERSION) return;
    throw new StoreError('foreign', `${this.name} is of version ${row?.version}; this release reads ${VERSION}`);
  }

  /**
   * Returns something about the store that a replica keeps, and that a restored dump does not: the IDs of its cluster,
   * its database and its table `head`. Some hosts keep the first to themselves.
   */
  async identity(query: Query): Promise<Buffer> {
    const [own] = await query<{ ids: string; mayAsk: boolean }>(
      `SELECT oid || ' ' || $1::regclass::oid AS ids, has_function_privilege('pg_control_system()', 'EXECUTE') AS "mayAsk"
        FROM pg_database WHERE datname = current_database()`,
      [this.head],
    );
    const [cluster] = own!.mayAsk
      ? await query<{ id: string }>('SELECT system_identifier::text AS id FROM pg_control_system()')
      : [];
    return Buffer.from(`${cluster?.id ?? 0} ${own!.ids}`);
  }

  /**
   * The SQL that creates a table of keys and values. `STORAGE EXTERNAL` turns compression off, because hashes and
   * ciphertext do not compress. `STATISTICS 0` keeps ANALYZE from copying values into the catalog.
   */
  createEntriesSql(table: string): string {
    return `
      CREATE TABLE ${table} (key bytea PRIMARY KEY, value bytea NOT NULL);
      ALTER TABLE ${table} ALTER COLUMN value SET STORAGE EXTERNAL, ALTER COLUMN value SET STATISTICS 0;`;
  }

  /** Several statements in one query run as one transaction. */
  #createTablesSql(): string {
    return `
      ${this.createEntriesSql(this.entries)}
      CREATE TABLE ${this.head} (one boolean PRIMARY KEY CHECK (one), version integer NOT NULL, commits bigint NOT NULL);
      COMMENT ON TABLE ${this.head} IS '${PURGED_COMMENT}';
      INSERT INTO ${this.head} VALUES (true, ${VERSION}, 0)`;
  }
}

/**
 * The second half of the key of each advisory lock: for creating the tables, for having the store open, for
 * writing, and for purging.
 */
export const LOCKS = { creating: 0, open: 1, write: 2, purge: 3 };

/** Encodes a `bytea[]` in PostgreSQL's binary form, which is half the size of the text form and needs no parsing. */
export function byteaArray(items: readonly Uint8Array[]): Buffer {
  const BYTEA = 17;
  const array = Buffer.allocUnsafe(items.reduce((total, { length }) => total + 4 + length, 20));
  let offset = 0;
  // The header: number of dimensions, whether there are nulls, element type, length and first subscript.
  for (const field of [1, 0, BYTEA, items.length, 1]) offset = array.writeInt32BE(field, offset);
  for (const item of items) {
    offset = array.writeInt32BE(item.length, offset);
    array.set(item, offset);
    offset += item.length;
  }
  return array;
}
