import { toHex } from '../encoding.js';
import { AnchorlogError, malformed, quote } from '../errors.js';
import type { JsonObject } from '../json/strict.js';
import { AAT_GENESIS, aatRules } from '../profiles/aat.js';
import { jsonReader, type RecordChecker } from '../profiles/json-profile.js';
import { RecordError, type Reader, type ReadingContext } from '../profiles/profile.js';
import { formatVkey, type VerifierKey } from '../tlog/keys.js';
import { readKeyEvent, type KeyRecordPosition } from './key-events.js';

export const KEYS_CHAIN = 'keys';
const MAX_KEY_EVENTS = 10_000;

export interface KeyEntry {
  key: VerifierKey;
  /** The position of the record that added the key. */
  added: number;
  /** The only chains that the key may sign. Absent if it may sign any. */
  chains?: readonly string[];
  /** The key that was rotated into this one. */
  predecessor?: KeyEntry;
  ended?: { record: number; how: 'revoked' | 'rotated out' };
}

export function describeKey({ name, id }: VerifierKey): string {
  return `${name}+${id}`;
}

/** The state of a tenant's signing keys, built by replaying the records of its key history. */
export class KeyHistory {
  /** Indexed by public key, so that a revoked key cannot be added again under another name. */
  readonly #entries = new Map<string, KeyEntry>();
  readonly #onRecord: ((record: JsonObject) => void) | undefined;
  #length = 0;
  #head = AAT_GENESIS;

  /**
   * An aat-ref-1 reader that also appends each record to this history. The events therefore come from the very bytes
   * that are compared with the anchors.
   */
  readonly reader: Reader = jsonReader(() => ({ ...aatRules, checker: (context) => this.#checker(context) }));

  /** @param onRecord receives each valid record. */
  constructor(onRecord?: (record: JsonObject) => void) {
    this.#onRecord = onRecord;
  }

  get entries(): KeyEntry[] {
    return [...this.#entries.values()];
  }

  find(key: VerifierKey): KeyEntry | undefined {
    const entry = this.#entries.get(toHex(key.publicKey));
    return entry && formatVkey(entry.key) === formatVkey(key) ? entry : undefined;
  }

  /** Where the next record of this history goes. */
  nextPosition(tenant: string, chain: string): KeyRecordPosition {
    return { tenant, chain, sequence: this.#length + 1, previous: this.#head };
  }

  /** Applies the next record, which must already be valid as aat-ref-1. @throws `malformed`, `bad-signature` */
  append(record: JsonObject): void {
    if (this.#length === MAX_KEY_EVENTS) throw malformed(`a key history holds at most ${MAX_KEY_EVENTS} records`);
    if (typeof record.tenant !== 'string') throw malformed('it names no tenant, as a record of a key history must');
    const place = this.nextPosition(record.tenant, record.chain_id as string);
    const event = readKeyEvent(record, place);
    if (event.type === 'key.added') {
      this.#add({ key: event.key, added: place.sequence, chains: event.chains });
    } else {
      const entry = this.#requireActive(event.key);
      if (event.type === 'key.rotated') {
        this.#add({ key: event.successor, added: place.sequence, chains: entry.chains, predecessor: entry });
      }
      entry.ended = { record: place.sequence, how: event.type === 'key.rotated' ? 'rotated out' : 'revoked' };
    }
    this.#length++;
    this.#head = record.hash as string;
    this.#onRecord?.(record);
  }

  #add(entry: KeyEntry): void {
    const id = toHex(entry.key.publicKey);
    const known = this.#entries.get(id);
    if (known) {
      const name = quote(describeKey(known.key));
      throw malformed(`the key ${name} came in at record ${known.added}, and no key comes in twice`);
    }
    this.#entries.set(id, entry);
  }

  #requireActive(key: VerifierKey): KeyEntry {
    const entry = this.find(key);
    const name = quote(describeKey(key));
    if (!entry) throw malformed(`the key ${name} is not in the history`);
    if (entry.ended) throw malformed(`the key ${name} was ${entry.ended.how} at record ${entry.ended.record}`);
    return entry;
  }

  #checker(context: ReadingContext): RecordChecker {
    const links = aatRules.checker(context);
    return {
      check: (record, line) => {
        const head = links.check(record, line);
        try {
          this.append(record);
        } catch (error) {
          throw error instanceof AnchorlogError ? new RecordError('schema', error.message, line) : error;
        }
        return head;
      },
    };
  }
}
