// Deletes the rows of expired records. No request writes to those rows any more, so this commits beside the sequencer,
// and holds up no append for longer than one small commit.

import { equalBytes } from '../../../proofs/encoding.js';
import { checkedWrite, stripChecksum } from '../../store/checked.js';
import { pack, readNumber } from '../../store/keys.js';
import type { Entry, KeyRange, Store, Write } from '../../store/store.js';
import { hostedProfile } from '../link/profiles.js';
import { contentIdFromKey, prefixRange, recordIdFromKey, type RecordId } from '../storage/layout.js';
import { contentIdOf, expiredCount, findChain, openRecord, parseRecord, type ChainRow } from '../storage/rows.js';
import { termWriter } from '../storage/terms.js';
import type { Tenant } from '../tenant.js';
import { purgeLaterWrite } from './purge.js';

const RECORDS_PER_READ = 32;
const KEYS_PER_COMMIT = 2000;
const BYTES_PER_COMMIT = 4 * 1024 * 1024;

/** One short piece of the work. `hasDamage` is set when a chain's first missing or damaged record is met. */
export interface RemovalStep {
  hasDamage?: boolean;
}

/** The write that queues a chain's records from the position `from` up to `last` for removal. */
export function removalWrite({ layout }: Tenant, last: RecordId, from: number): Write {
  return checkedWrite(layout.unremoved(last), pack(from));
}

const deletion = (key: Buffer): Write => ({ key, value: undefined });

/** Reads a range in pages. Unlike `entries` it holds no snapshot, which a purge would wait for. */
async function* pages(store: Store, { gte, lt }: KeyRange): AsyncGenerator<Entry[]> {
  for (let page; (page = await store.scan({ gte, lt, limit: KEYS_PER_COMMIT })).length > 0;) {
    gte = pack(page.at(-1)!.key, '\0');
    yield page;
  }
}

/** Deletes all that is queued for one tenant. It yields after each commit, so that tenants can take turns. */
export async function* removeExpired(store: Store, tenant: Tenant, now: () => number): AsyncGenerator<RemovalStep> {
  for await (const page of pages(store, prefixRange(tenant.layout.unremoved()))) {
    for (const { key, value } of page) {
      const last = recordIdFromKey(key);
      const row = await findChain(tenant, store, last.chainId).catch(() => undefined);
      // Only the chain's row, which is sealed, can say that a record may go.
      if (!row || last.position > expiredCount(row)) continue;
      const from = stripChecksum(key, value);
      yield* new Removal(store, tenant, row, last, now).run(from ? readNumber(from, 0) : 1);
    }
  }
}

/** The removal of one chain's records up to `last`. */
class Removal {
  readonly #store: Store;
  readonly #tenant: Tenant;
  readonly #row: ChainRow;
  readonly #last: RecordId;
  readonly #now: () => number;

  constructor(store: Store, tenant: Tenant, row: ChainRow, last: RecordId, now: () => number) {
    this.#store = store;
    this.#tenant = tenant;
    this.#row = row;
    this.#last = last;
    this.#now = now;
  }

  async *run(from: number): AsyncGenerator<RemovalStep> {
    const { layout } = this.#tenant;
    const [first, end] = [0, this.#last.position + 1].map((position) => ({ ...this.#last, position }));
    yield* this.#sweep({ gte: layout.idempotencyOf(first!), lt: layout.idempotencyOf(end!) }, (key) => [
      key,
      layout.idempotency(key.subarray(layout.idempotencyOf(first!).length)),
    ]);
    yield* this.#sweep({ gte: layout.erased(first!), lt: layout.erased(end!) }, (key) => [key]);

    for (let isSwept = false; from <= this.#last.position;) {
      const { keys, next, hasDamage } = await this.#readBatch(from);
      if (hasDamage && !isSwept) {
        yield { hasDamage };
        yield* this.#sweepIndexes();
        isSwept = true;
      }
      from = next;
      const isDone = from > this.#last.position;
      await this.#delete(
        keys,
        isDone ? deletion(layout.unremoved(this.#last)) : removalWrite(this.#tenant, this.#last, from),
      );
      yield {};
    }
  }

  /** Reads as many records as one commit should delete, and returns the keys of all their rows. */
  async #readBatch(from: number): Promise<{ keys: Buffer[]; next: number; hasDamage: boolean }> {
    const tenant = this.#tenant;
    const { layout } = tenant;
    const [profile, termWrites] = [hostedProfile(this.#row.profile), termWriter(tenant, this.#row.name)];
    const keys: Buffer[] = [];
    let [next, bytes, hasDamage] = [from, 0, false];
    while (next <= this.#last.position && keys.length < KEYS_PER_COMMIT && bytes < BYTES_PER_COMMIT) {
      const length = Math.min(RECORDS_PER_READ, this.#last.position - next + 1);
      const ids = Array.from({ length }, () => ({ ...this.#last, position: next++ }));
      const values = await this.#store.getMany(ids.map((id) => layout.record(id)));
      for (const [slot, id] of ids.entries()) {
        keys.push(layout.record(id));
        bytes += values[slot]?.length ?? 0;
        const record = openRecord(tenant, id, values[slot]);
        hasDamage ||= !record;
        if (!record) continue;
        keys.push(...termWrites(record, profile.facets(parseRecord(record))).map(({ key }) => key));
        for (const contentId of record.fields.map((field) => contentIdOf(tenant, record, field)))
          keys.push(layout.content(...contentId), layout.age(...contentId));
      }
    }
    return { keys, next, hasDamage };
  }

  /**
   * A record that cannot be read does not say which rows are its own, so the tenant's indexes are searched for them.
   */
  async *#sweepIndexes(): AsyncGenerator<RemovalStep> {
    const { layout } = this.#tenant;
    const isExpired = (key: Buffer): boolean => {
      const { chainId, position } = recordIdFromKey(key);
      return position <= this.#last.position && equalBytes(chainId, this.#last.chainId);
    };
    yield* this.#sweep(prefixRange(layout.terms()), (key) => (isExpired(key) ? [key] : []));
    yield* this.#sweep(prefixRange(layout.age(Buffer.of())), (key) =>
      isExpired(key) ? [key, layout.content(...contentIdFromKey(key))] : [],
    );
  }

  async *#sweep(range: KeyRange, toDelete: (key: Buffer) => Buffer[]): AsyncGenerator<RemovalStep> {
    for await (const page of pages(this.#store, range)) {
      const keys = page.flatMap(({ key }) => toDelete(key));
      if (keys.length > 0) await this.#delete(keys);
      yield {};
    }
  }

  #delete(keys: readonly Buffer[], ...more: Write[]): Promise<void> {
    return this.#store.commit([...keys.map(deletion), purgeLaterWrite(this.#tenant, keys, this.#now()), ...more]);
  }
}
