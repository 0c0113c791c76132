// This folder defines how hosted records are stored and encrypted. Start with the store keys in this file, then read
// `rows.ts` for the values and `sealing.ts` for the encryption. Records and content are stored only encrypted, and
// chain names and search terms appear in keys only as hashes. These formats are on disk, so a change needs a new
// version of the store.
//
// Values are "sealed", and the names in keys are "blinded":
//
//   sealed(plain, data) = 01 ‖ epoch ‖ counter ‖ AES-256-GCM(key, nonce, plain, data) ‖ its 16-byte tag
//   key                 = HKDF-SHA-256(secret, salt = epoch, info = "anchorlog/seal/v1")
//   nonce               = six zero bytes ‖ counter
//   blind(words)        = HMAC-SHA-256(blinding key, the JSON array of words)[:16]
//   blinding key        = HKDF-SHA-256(secret, no salt, info = "anchorlog/blind/v1")
//
// `epoch` is 16 random bytes, drawn each time that a process loads the secret, and `counter` is six bytes that count
// from 0 within it. Unless a comment says otherwise, `secret` is the tenant's key, and `data` is the value's own key in
// the store.
//
// The `name/` rows of `name-rows.ts` are sealed with the master key as `secret`, and show the name's length. A name is
// only a hint: one that is missing or unreadable is listed as null, and is written again at the chain's next anchor.

import { chainTag, TENANT_TAG_BYTES } from '../../../proofs/anchor/names.js';
import { pack, readNumber } from '../../store/keys.js';
import type { KeyRange, Store } from '../../store/store.js';

const PREFIX = 'hosted/';
export const CHAIN_ID_BYTES = 16;

/** Where a record is. The chain's ID is the second half of its tag. */
export interface RecordId {
  chainId: Uint8Array;
  position: number;
}

/** Identifies one field's content: the blinded name of the field, when the record was stored, and the record. */
export type ContentId = [field: Uint8Array, storedAt: number, id: RecordId];

/** The range of all keys that start with `prefix`. */
export function prefixRange(prefix: Buffer): KeyRange {
  return { gte: prefix, lt: pack(prefix, Buffer.alloc(96, 0xff)) };
}

/** Parses the record's ID at the end of a `record`, `term`, `content`, `age`, `unpurged` or `unremoved` key. */
export function recordIdFromKey(key: Buffer): RecordId {
  return { chainId: key.subarray(-8 - CHAIN_ID_BYTES, -8), position: readNumber(key, key.length - 8) };
}

/** Parses a `content`, `age` or `unpurged` key. */
export function contentIdFromKey(key: Buffer): ContentId {
  return [key.subarray(-48, -32), readNumber(key, key.length - 32), recordIdFromKey(key)];
}

/**
 * Builds the store keys of one tenant. No method takes a tenant's name, so code that uses a layout cannot reach another
 * tenant's rows. A method that is called without its last arguments returns a prefix for a scan.
 *
 * Each method says what value its key has. Numbers are eight bytes, big-endian, and times are Unix milliseconds.
 * docs/internals/storage.md says what a "checked" value is, and where the store's other keys are defined.
 */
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

  /** The prefix of all of the tenant's keys. The byte after it says of which kind a key is. */
  all(): Buffer {
    return this.#prefix;
  }

  /** The tenant's encryption key. It is sealed under the master key with the tenant's name as data, and checked. */
  secret(): Buffer {
    return pack(this.#prefix, 'k');
  }

  /** The sealed JSON `{settings, eventsChain, setbacksNoted, expired, firstLostChain?, settingsChangedAt?}`. */
  state(): Buffer {
    return pack(this.#prefix, 's');
  }

  /** The sealed JSON `{name, profile, length, head, expired?: {records, before}}`. */
  chain(chainId: Uint8Array = Buffer.of()): Buffer {
    return pack(this.#prefix, 'c', chainId);
  }

  /** Sealed: the JSON `{index, time, storedAt, by, fields}`, a line feed, and the record. */
  record({ chainId, position }: RecordId): Buffer {
    return pack(this.#prefix, 'r', chainId, position);
  }

  /** The prefix of all records. */
  records(): Buffer {
    return pack(this.#prefix, 'r');
  }

  /**
   * One field's content. Keys sort by blinded field and then by age, so content that expires together is adjacent.
   *
   * The value is sealed, with the record's hash ‖ the field's path as associated data. It is one byte that is 1 if
   * there is content and 0 if only the salt is kept ‖ one byte with the salt's length ‖ the salt ‖ the content.
   * @param field is `blind("field", path)`. The path of `nhe-1` content is empty.
   */
  content(field: Uint8Array, storedAt: number, id: RecordId): Buffer {
    return this.#keyByTime('v', field, [storedAt, id]);
  }

  /** The age index. It has an empty row for each piece of content, so expired content is found without reading it. */
  age(field: Uint8Array, ...rest: [] | [storedAt: number] | [storedAt: number, id: RecordId]): Buffer {
    return this.#keyByTime('x', field, rest);
  }

  /**
   * The search index. Its empty rows list the records that have a term, ordered by the time that they claim.
   * @param term is `blind(kind, facet, value)`. `kind` is `record` or `event`, and `facet` is `task`, `actor`,
   * `event_type`, or `any` with an empty value.
   */
  term(term: Uint8Array, ...rest: [time: number] | [time: number, id: RecordId]): Buffer {
    return this.#keyByTime('q', term, rest);
  }

  /** The prefix of the whole search index. */
  terms(): Buffer {
    return pack(this.#prefix, 'q');
  }

  /** The key of a row of the search index that was found missing, checked. Searches fail while that row is absent. */
  lostTerm(): Buffer {
    return pack(this.#prefix, 'm');
  }

  /**
   * The sealed JSON `{positions}` of the records that a request appended.
   * @param blinded is `blind("idempotency", chain, key)`.
   */
  idempotency(blinded: Uint8Array): Buffer {
    return pack(this.#prefix, 'y', blinded);
  }

  /** An empty row for each `idempotency` row, by its request's last record, so that it is removed with that record. */
  idempotencyOf({ chainId, position }: RecordId, blinded: Uint8Array = Buffer.of()): Buffer {
    return pack(this.#prefix, 'w', chainId, position, blinded);
  }

  /**
   * Expired records whose rows are still to be deleted, by the last of them. The value is the first position, checked.
   */
  unremoved(last?: RecordId): Buffer {
    return last ? pack(this.#prefix, 'u', last.chainId, last.position) : pack(this.#prefix, 'u');
  }

  /**
   * An event that is waiting to be appended to the tenant's events chain, as checked JSON.
   * @param id is the event's time ‖ 12 more bytes.
   */
  outbox(id: Uint8Array = Buffer.of()): Buffer {
    return pack(this.#prefix, 'o', id);
  }

  /** An empty row for a lost record whose content had been erased, so that sending it again brings none back. */
  erased({ chainId, position }: RecordId): Buffer {
    return pack(this.#prefix, 'z', chainId, position);
  }

  /**
   * Marks content that was deleted, but may still be in the store's files. The value is a size that the tree has once
   * the deletion is committed. An empty value stands for 0.
   */
  unpurged(...rest: [] | ContentId): Buffer {
    return rest.length === 0 ? pack(this.#prefix, 'p') : this.#keyByTime('p', rest[0], [rest[1], rest[2]]);
  }

  #keyByTime(kind: string, blinded: Uint8Array, [time, id]: [number?, RecordId?]): Buffer {
    if (time === undefined) return pack(this.#prefix, kind, blinded);
    return id
      ? pack(this.#prefix, kind, blinded, time, id.chainId, id.position)
      : pack(this.#prefix, kind, blinded, time);
  }
}

/** Yields each tenant's name from `from` on, if it has hosted records, settings or outbox rows. Each costs a seek. */
export async function* tenantNames(store: Pick<Store, 'scan'>, from = ''): AsyncGenerator<string> {
  const range = prefixRange(pack(PREFIX));
  for (let gte = pack(PREFIX, from); ;) {
    const [first] = await store.scan({ ...range, gte, limit: 1 });
    if (!first) return;
    const name = first.key.toString('latin1', PREFIX.length, first.key.indexOf(0));
    yield name;
    // Skip the rest of this tenant's keys, which all have a zero byte after the name.
    gte = pack(PREFIX, name, '\x01');
  }
}
