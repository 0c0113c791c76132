import { toHex } from '../encoding.js';
import { AnchorlogError, malformed, quote } from '../errors.js';
import type { JsonObject } from '../json/strict.js';
import { AAT_GENESIS, aatRules } from '../profiles/aat.js';
import { jsonReader, type RecordChecker } from '../profiles/json-profile.js';
import { RecordError, type Reader, type ReadingContext } from '../profiles/profile.js';
import { formatVkey, type VerifierKey } from '../tlog/keys.js';
import { readKeyEvent, type Place } from './key-events.js';

export const KEYS_CHAIN = 'keys';
const MAX_KEY_EVENTS = 10_000;

export interface KeyEntry {
  key: VerifierKey;
  /** The position of the record that brought it in. */
  added: number;
  /** The only chains that it may sign. */
  chains?: readonly string[];
  /** The key that was rotated into this one. */
  predecessor?: KeyEntry;
  ended?: { record: number; how: 'revoked' | 'rotated out' };
}

export function describeKey({ name, id }: VerifierKey): string {
  return `${name}+${id}`;
}

/** What the records of a key history add up to. */
export class KeyHistory {
  /** By public key: under another name, it would still be the key that was revoked. */
  readonly #entries = new Map<string, KeyEntry>();
  readonly #onRecord: ((record: JsonObject) => void) | undefined;
  #length = 0;
  #head = AAT_GENESIS;

  /** Reads aat-ref-1 into this history, so that the events are those of the very records that are checked. */
  readonly reader: Reader = jsonReader(() => ({ ...aatRules, checker: (context) => this.#checker(context) }));

  /** @param onRecord is given each sound record. */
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

  nextPlace(tenant: string, chain: string): Place {
    return { tenant, chain, sequence: this.#length + 1, previous: this.#head };
  }

  /** Takes the next record, which is sound as one of aat-ref-1. @throws `malformed`, `bad-signature` */
  append(record: JsonObject): void {
    if (this.#length === MAX_KEY_EVENTS) throw malformed(`a key history holds at most ${MAX_KEY_EVENTS} records`);
    if (typeof record.tenant !== 'string') throw malformed('it names no tenant, as a record of a key history must');
    const place = this.nextPlace(record.tenant, record.chain_id as string);
    const event = readKeyEvent(record, place);
    if (event.type === 'key.added') {
      this.#add({ key: event.key, added: place.sequence, chains: event.chains });
    } else {
      const entry = this.#current(event.key);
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

  #current(key: VerifierKey): KeyEntry {
    const [entry, name] = [this.find(key), quote(describeKey(key))];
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
