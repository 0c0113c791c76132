import { randomBytes } from 'node:crypto';
import type { JsonObject } from '../../proofs/json/strict.js';
import { RecordError } from '../../proofs/profiles/profile.js';
import { HttpError } from '../client/http.js';
import { RecordsClient } from '../client/records.js';

const BATCH_RECORDS = 1000;
const BATCH_CHARACTERS = 2 * 1024 * 1024;

function guessProfile(record: JsonObject): string {
  const hasNheField = 'capture_mode' in record || 'request_id' in record;
  return hasNheField && !('event_type' in record) ? 'nhe-1' : 'aat-ref-1';
}

export interface SenderOptions {
  chain: string;
  /** The chain's profile. By default it is guessed from the first record. */
  profile?: string;
  idempotencyKey?: string;
}

/**
 * Sends records to a hosted chain in batches. The batches depend only on the file, so a second run with the same
 * idempotency key repeats the same requests, and appends nothing twice.
 */
export class RecordSender {
  sent = 0;
  published = true;
  last: JsonObject | undefined;
  readonly key: string;
  readonly #client: RecordsClient;
  readonly #options: SenderOptions;
  readonly #batches: { records: JsonObject[]; lines: number[]; characters: number }[] = [];
  #profile: string | undefined;

  constructor(client: RecordsClient, options: SenderOptions) {
    this.#client = client;
    this.#options = options;
    this.#profile = options.profile;
    this.key = options.idempotencyKey ?? randomBytes(12).toString('hex');
  }

  add(record: JsonObject, line: number): void {
    this.#profile ??= guessProfile(record);
    let batch = this.#batches.at(-1);
    if (!batch || batch.records.length === BATCH_RECORDS || batch.characters >= BATCH_CHARACTERS) {
      batch = { records: [], lines: [], characters: 0 };
      this.#batches.push(batch);
    }
    batch.records.push(record);
    batch.lines.push(line);
    batch.characters += JSON.stringify(record).length;
  }

  /** Sends all but the last `keep` batches. Keep one while more records may come, since it may not be full yet. */
  async send(keep: number): Promise<void> {
    while (this.#batches.length > keep) {
      const { records, lines } = this.#batches.shift()!;
      // Large numbers are safe to allow, because the file's parser has already refused any number that it would round.
      const options = { profile: this.#profile, idempotencyKey: `${this.key}/${this.sent}`, largeNumbers: true };
      const receipt = await this.#client.append(this.#options.chain, records, options).catch((error: unknown) => {
        if (!(error instanceof HttpError && [409, 413, 422].includes(error.status))) throw error;
        // The log names the refused record by its place in the batch. Report its line in the file.
        const [, slot = 0, detail = error.message] = /: item (\d+): (.*)/s.exec(error.message) ?? [];
        throw new RecordError('schema', detail, lines[Number(slot)]!);
      });
      this.sent += records.length;
      this.published = receipt.published;
      this.last = receipt.records.at(-1);
    }
  }
}
