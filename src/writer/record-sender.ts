import { randomBytes } from 'node:crypto';
import type { JsonObject } from '../../proofs/json/strict.js';
import { RecordError } from '../../proofs/profiles/profile.js';
import { HttpError } from '../client/http.js';
import { RecordsClient } from '../client/records.js';

const BATCH_RECORDS = 1000;
const BATCH_CHARACTERS = 2 * 1024 * 1024;

export interface SenderOptions {
  chain: string;
  /** By default, that of the first record. */
  profile?: string;
  idempotencyKey?: string;
}

/** Sends records in batches that depend on the file alone, so that a second run repeats the first. */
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
    this.#profile ??=
      'capture_mode' in record || 'request_id' in record
        ? 'event_type' in record
          ? 'aat-ref-1'
          : 'nhe-1'
        : 'aat-ref-1';
    let batch = this.#batches.at(-1);
    if (!batch || batch.records.length === BATCH_RECORDS || batch.characters >= BATCH_CHARACTERS) {
      this.#batches.push((batch = { records: [], lines: [], characters: 0 }));
    }
    batch.records.push(record);
    batch.lines.push(line);
    batch.characters += JSON.stringify(record).length;
  }

  /** Sends all but the last `keep` batches. */
  async send(keep: number): Promise<void> {
    while (this.#batches.length > keep) {
      const { records, lines } = this.#batches.shift()!;
      // Reading the file has shown that no number was rounded.
      const options = { profile: this.#profile, idempotencyKey: `${this.key}/${this.sent}`, largeNumbers: true };
      const receipt = await this.#client.append(this.#options.chain, records, options).catch((error: unknown) => {
        if (!(error instanceof HttpError && [409, 413, 422].includes(error.status))) throw error;
        const [, slot = 0, detail = error.message] = /: item (\d+): (.*)/s.exec(error.message) ?? [];
        throw new RecordError('schema', detail, lines[Number(slot)]!);
      });
      this.sent += records.length;
      [this.published, this.last] = [receipt.published, receipt.records.at(-1)];
    }
  }
}
