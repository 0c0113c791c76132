import type { Entry, KeyRange, Scan } from '../store.js';
import { byteaArray, type Query, type StoreLocation } from './schema.js';

const ENTRIES_PER_PAGE = 1000;
const ALL: KeyRange = { gte: Buffer.of(), lt: Buffer.of(0xff) };

/**
 * The read methods of a store. The given `Query` decides whether they run on any pooled connection or in one snapshot.
 */
export class PostgresReader {
  readonly #table: string;
  readonly #query: Query;

  constructor({ entries }: StoreLocation, query: Query) {
    this.#table = entries;
    this.#query = query;
  }

  readonly get = async (key: Buffer): Promise<Buffer | undefined> => (await this.getMany([key]))[0];

  readonly getMany = async (keys: Buffer[]): Promise<(Buffer | undefined)[]> => {
    const values = new Array<Buffer | undefined>(keys.length).fill(undefined);
    if (keys.length === 0) return values;
    // `LIMIT 1` makes the planner use the index, which it would skip for a table that was small when last analysed.
    const rows = await this.#query<{ slot: number; value: Buffer }>(
      `SELECT slot::integer, value FROM unnest($1::bytea[]) WITH ORDINALITY AS wanted (key, slot),
        LATERAL (SELECT value FROM ${this.#table} WHERE key = wanted.key LIMIT 1) AS found`,
      [byteaArray(keys)],
    );
    for (const { slot, value } of rows) values[slot - 1] = value;
    return values;
  };

  readonly scan = ({ gte, lt, limit, reverse }: Scan): Promise<Entry[]> =>
    this.#query<Entry>(
      `SELECT key, value FROM ${this.#table} WHERE key >= $1 AND key < $2 ORDER BY key ${reverse ? 'DESC' : ''} LIMIT $3`,
      [gte, lt, Number.isFinite(limit) ? limit : null],
    );

  /** Yields the range page by page. One value can be 16 MiB, so a page is limited in bytes as well as in rows. */
  async *entries({ gte, lt }: KeyRange = ALL): AsyncGenerator<Entry> {
    for (let from = gte; ;) {
      const page = await this.#query<Entry>(
        `SELECT key, value FROM (
          SELECT key, value, sum(length(value)) OVER (ORDER BY key) - length(value) AS before
          FROM (SELECT * FROM ${this.#table} WHERE key >= $1 AND key < $2 ORDER BY key LIMIT ${ENTRIES_PER_PAGE}) AS next
        ) AS sized WHERE before < ${1 << 22} ORDER BY key`,
        [from, lt],
      );
      if (page.length === 0) return;
      yield* page;
      from = Buffer.concat([page.at(-1)!.key, Buffer.of(0)]);
    }
  }
}
