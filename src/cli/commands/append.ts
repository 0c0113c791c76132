import { randomBytes } from 'node:crypto';
import { Option, type Command } from 'commander';
import { counted } from '../../../proofs/counted.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { readJsonRecords } from '../../../proofs/json/records.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { RecordError } from '../../../proofs/profiles/profile.js';
import { HttpError } from '../../client/http.js';
import type { RecordsClient } from '../../client/records.js';
import { EXIT, withExample } from '../../service/command.js';
import { print, printJson, remark } from '../../service/terminal.js';
import { addHostedOptions, recordsClient, type HostedFlags } from '../hosted-options.js';
import { readInput } from '../inputs.js';
import { flags, wrongCall } from '../options.js';

const BATCH_RECORDS = 1000;
const BATCH_CHARACTERS = 2 * 1024 * 1024;

interface AppendFlags extends HostedFlags {
  chain: string;
  profile?: string;
  idempotencyKey?: string;
  json?: boolean;
}

export function addAppendCommand(program: Command): void {
  const command = withExample(program.command('append'), 'anchorlog append records.jsonl --chain orders')
    .summary('send records to a chain that the log hosts')
    .description(
      'Have the log link, store and anchor records. Exits 0 with a checked receipt, 1 if a record is refused, 3 if ' +
        'they are stored but not yet witnessed, and 2 otherwise.',
    )
    .argument('<file>', 'JSON records, linked or not; "-" is standard input')
    .requiredOption('--chain <chain>', "the chain's name")
    .addOption(new Option('--profile <profile>', 'default: that of the first record').choices(['aat-ref-1', 'nhe-1']))
    .option('--idempotency-key <key>', 'running again with the same key and file appends nothing twice')
    .addOption(flags.json());
  addHostedOptions(command).action(append);
}

/** Sends records in batches that depend on the file alone, so that a second run repeats the first. */
class Sender {
  sent = 0;
  published = true;
  last: JsonObject | undefined;
  readonly key: string;
  readonly #client: RecordsClient;
  readonly #options: AppendFlags;
  readonly #batches: { records: JsonObject[]; lines: number[]; characters: number }[] = [];
  #profile: string | undefined;

  constructor(client: RecordsClient, options: AppendFlags) {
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

async function append(path: string, options: AppendFlags): Promise<void> {
  const { client, policy } = await recordsClient(options);
  const sender = new Sender(client, options);
  async function* paced(): AsyncGenerator<Uint8Array> {
    for await (const chunk of readInput(path)) {
      yield chunk;
      await sender.send(1);
    }
  }
  const onUnfinished = (line: number): never => {
    throw new RecordError('schema', 'the file ends in the middle of a record', line);
  };

  try {
    await readJsonRecords(paced(), { onObject: (record, line) => sender.add(record, line), onUnfinished });
    await sender.send(0);
  } catch (error) {
    const isRefusal = error instanceof RecordError;
    const again = `run this again with --idempotency-key ${sender.key}, and nothing is appended twice`;
    if (sender.sent > 0) remark(`The first ${sender.sent} records were appended. Once the cause is mended, ${again}.`);
    else if (error instanceof AnchorlogError && error.code === 'unreachable')
      remark(`The log may have taken records: ${again}.`);
    if (!isRefusal) throw error;
    const { code: reason, message: detail, line } = error;
    if (options.json) printJson({ reason, detail, line, chain: options.chain, records: sender.sent });
    remark(`Not appended, from record ${sender.sent + 1} on: at line ${line}, ${detail}.`);
    process.exitCode = EXIT.failed;
    return;
  }

  const { sent, last, published } = sender;
  if (!last) throw wrongCall(`${path} has no record`);
  const length = (last.sequence as number | undefined) ?? (last.entry_index as number) + 1;
  if (published && !policy) remark("With no policy, the receipt's signatures were not checked.");
  if (options.json)
    printJson({ chain: options.chain, records: sent, length, head: last.hash ?? last.entry_hash, published });
  else
    print(
      `${published ? 'Appended' : 'Stored, but not yet witnessed:'} ${counted(sent, 'record')} to ${options.chain}, up to position ${length}.`,
    );
  if (!published) process.exitCode = EXIT.unconfirmed;
}
