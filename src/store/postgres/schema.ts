import { hash } from 'node:crypto';
import pg from 'pg';
import { StoreError } from '../store.js';

const VERSION = 1;
const URL_RULE = 'a store is given as postgres://USER@HOST:PORT/DATABASE, with ?schema=NAME if not "anchorlog"';

/** Where a store is in a database. */
export class Place {
  /** Without the schema, which is ours and not the driver's. */
  readonly connectionString: string;
  /** For messages: it has no user and no password. */
  readonly name: string;
  readonly entries: string;
  readonly head: string;
  /** The first half of the key of its advisory locks, and the channel of its notifications. */
  readonly lockClass: number;
  readonly channel: string;
  readonly #schema: string;

  /** @throws `missing` */
  constructor(text: string) {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    const schema = url?.searchParams.get('schema') ?? 'anchorlog';
    if (!url || !/^postgres(ql)?:$/.test(url.protocol)) throw new StoreError('missing', URL_RULE);
    // Part of the password would pass for the host or the database, which messages name.
    if ((url.pathname + (url.username ? '' : url.search)).includes('@') || url.hash)
      throw new StoreError('missing', 'percent-encode the password in the URL');
    if (!/^[a-z_][a-z0-9_]{0,62}$/.test(schema)) {
      throw new StoreError('missing', 'a schema is named with up to 63 of a-z, 0-9 and "_"');
    }
    url.searchParams.delete('schema');
    this.connectionString = url.href;
    this.name = `the schema ${schema} of ${url.host}${url.pathname}`;
    this.#schema = pg.escapeIdentifier(schema);
    this.entries = `${this.#schema}.entries`;
    this.head = `${this.#schema}.head`;
    this.lockClass = hash('sha256', `anchorlog/${schema}`, 'buffer').readUInt32BE() >>> 1;
    this.channel = `anchorlog_${this.lockClass}`;
  }

  /** @throws `missing` unless the tables are there or `create` is set, or `foreign`. */
  async prepare(client: pg.ClientBase, create: boolean): Promise<void> {
    const exists = async (kind: 'class' | 'namespace', name: string): Promise<boolean> =>
      (await client.query(`SELECT WHERE to_reg${kind}($1) IS NOT NULL`, [name])).rowCount === 1;
    if (!(await exists('class', this.head))) {
      if (!create) throw new StoreError('missing', `there is no store in ${this.name}`);
      // Outside the transaction, which would not see the tables of whoever held the lock before.
      await client.query(`SELECT pg_advisory_lock(${this.lockClass}, ${LOCKS.creating})`);
      if (!(await exists('namespace', this.#schema))) await client.query(`CREATE SCHEMA ${this.#schema}`);
      if (!(await exists('class', this.head))) await client.query(this.#tables());
      await client.query(`SELECT pg_advisory_unlock(${this.lockClass}, ${LOCKS.creating})`);
    }
    const [row] = (await client.query<{ version: number }>(`SELECT version FROM ${this.head}`)).rows;
    if (row?.version === VERSION) return;
    throw new StoreError('foreign', `${this.name} is of version ${row?.version}; this release reads ${VERSION}`);
  }

  /** One text of several statements is one transaction. Hashes and ciphertext do not compress, so that is not tried. */
  #tables(): string {
    return `
      CREATE TABLE ${this.entries} (key bytea PRIMARY KEY, value bytea NOT NULL);
      ALTER TABLE ${this.entries} ALTER COLUMN value SET STORAGE EXTERNAL;
      CREATE TABLE ${this.head} (one boolean PRIMARY KEY CHECK (one), version integer NOT NULL, commits bigint NOT NULL);
      INSERT INTO ${this.head} VALUES (true, ${VERSION}, 0)`;
  }
}

/** The second half of the key of an advisory lock. */
export const LOCKS = { creating: 0, open: 1, turn: 2 };

/** A `bytea[]` in PostgreSQL's binary form, which is half the size of its text, and needs no parsing. */
export function byteaArray(items: readonly Uint8Array[]): Buffer {
  const BYTEA = 17;
  const array = Buffer.allocUnsafe(items.reduce((total, { length }) => total + 4 + length, 20));
  let offset = 0;
  // Dimensions, whether it has nulls, the type, the length and the first subscript.
  for (const field of [1, 0, BYTEA, items.length, 1]) offset = array.writeInt32BE(field, offset);
  for (const item of items) {
    array.set(item, (offset = array.writeInt32BE(item.length, offset)));
    offset += item.length;
  }
  return array;
}
