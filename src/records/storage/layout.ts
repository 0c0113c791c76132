import { chainTag, TENANT_TAG_BYTES } from '../../../proofs/anchor/names.js';
import { pack, readNumber } from '../../store/keys.js';
import type { KeyRange, Store } from '../../store/store.js';

const PREFIX = 'hosted/';
const CHAIN_ID_BYTES = 16;

/** Where a record is. The chain's ID is the second half of its tag. */
export interface RecordId {
  chainId: Uint8Array;
  position: number;
}

export type ContentId = [field: Uint8Array, storedAt: number, id: RecordId];

export function within(prefix: Buffer): KeyRange {
  return { gte: prefix, lt: pack(prefix, Buffer.alloc(96, 0xff)) };
}

/** For the keys that end in a record's ID. */
export function recordIdIn(key: Buffer): RecordId {
  return { chainId: key.subarray(-8 - CHAIN_ID_BYTES, -8), position: readNumber(key, key.length - 8) };
}

/** For the keys of content, of its age and of its erasure. */
export function contentIdIn(key: Buffer): ContentId {
  return [key.subarray(-48, -32), readNumber(key, key.length - 32), recordIdIn(key)];
}

/** Every key of one tenant. No method takes another's name, so nothing built on one can stray. docs/storage.md has the values. */
export class TenantLayout {
  readonly #tenant: string;
  readonly #prefix: Buffer;

  constructor(tenant: string) {
    this.#tenant = tenant;
    this.#prefix = pack(PREFIX, tenant, '\0');
  }

  chainId(chain: string): Uint8Array {
    return chainTag(this.#tenant, chain).subarray(TENANT_TAG_BYTES);
  }

  /** Its key, wrapped by the master key. */
  secret(): Buffer {
    return pack(this.#prefix, 'k');
  }

  state(): Buffer {
    return pack(this.#prefix, 's');
  }

  chain(chainId: Uint8Array = Buffer.of()): Buffer {
    return pack(this.#prefix, 'c', chainId);
  }

  record({ chainId, position }: RecordId): Buffer {
    return pack(this.#prefix, 'r', chainId, position);
  }

  /** By its blinded field and then by age, so that what expires together lies together. */
  content(field: Uint8Array, storedAt: number, id: RecordId): Buffer {
    return this.#timed('v', field, [storedAt, id]);
  }

  /** The same without the content, for finding what has expired. */
  age(field: Uint8Array, ...rest: [] | [storedAt: number] | [storedAt: number, id: RecordId]): Buffer {
    return this.#timed('x', field, rest);
  }

  /** The records that have a term, by the time that they claim. */
  term(term: Uint8Array, ...rest: [time: number] | [time: number, id: RecordId]): Buffer {
    return this.#timed('q', term, rest);
  }

  idempotency(blinded: Uint8Array): Buffer {
    return pack(this.#prefix, 'y', blinded);
  }

  /** An event that is yet to be put into the tenant's chain of them. */
  outbox(id: Uint8Array = Buffer.of()): Buffer {
    return pack(this.#prefix, 'o', id);
  }

  /** Content that was deleted, and may still be in the store's files. */
  unpurged(...rest: [] | ContentId): Buffer {
    return rest.length === 0 ? pack(this.#prefix, 'p') : this.#timed('p', rest[0], [rest[1], rest[2]]);
  }

  #timed(kind: string, blinded: Uint8Array, [time, id]: [number?, RecordId?]): Buffer {
    if (time === undefined) return pack(this.#prefix, kind, blinded);
    return id
      ? pack(this.#prefix, kind, blinded, time, id.chainId, id.position)
      : pack(this.#prefix, kind, blinded, time);
  }
}

/** The tenants that have anything here, at one read each. */
export async function* tenantNames(store: Pick<Store, 'scan'>): AsyncGenerator<string> {
  const range = within(pack(PREFIX));
  for (let gte = range.gte; ;) {
    const [first] = await store.scan({ ...range, gte, limit: 1 });
    if (!first) return;
    const name = first.key.toString('latin1', PREFIX.length, first.key.indexOf(0));
    yield name;
    gte = pack(PREFIX, name, '\x01');
  }
}
