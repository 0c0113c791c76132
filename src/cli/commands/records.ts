import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { toHex } from '../../../proofs/encoding.js';
import { formatTime } from '../../../proofs/time.js';
import type { HostedChain, RecordsClient } from '../../client/records.js';
import { EXIT, withExample } from '../../service/command.js';
import { OWNER_ONLY, replaceFile } from '../../service/files.js';
import { print, printAll, printJson, remark } from '../../service/terminal.js';
import { printable } from '../../../proofs/printable.js';
import { addHostedOptions, recordsClient, type HostedFlags } from '../hosted-options.js';
import { flags, wholeNumber, wrongCall } from '../options.js';
import { tableLines } from '../table.js';
import { parseTime } from '../time.js';

interface RecordsFlags extends HostedFlags {
  chain?: string;
  from?: number;
  to?: number;
  task?: string;
  actor?: string;
  eventType?: string;
  since?: number;
  until?: number;
  json?: boolean;
}

interface RecordFlags extends HostedFlags {
  chain: string;
  record: number;
  field?: string;
}

export function addRecordsCommands(program: Command): void {
  const records = withExample(
    program.command('records'),
    'anchorlog records',
    'anchorlog records --chain orders > orders.jsonl',
    'anchorlog records --task task_9018',
  )
    .summary("list a tenant's hosted chains, or read and search their records")
    .description(
      'With no option, list the hosted chains. With --chain alone, print its records as JSON Lines, which "verify" ' +
        'takes. With a filter, print a line of {chain, position, record} for each match, in the order of their times.',
    )
    .option('--chain <chain>', 'only this chain')
    .option('--from <position>', 'with --chain alone: the first record, counted from 1', wholeNumber(1))
    .option('--to <position>', 'with --chain alone: the last record', wholeNumber(1))
    .option('--task <id>', 'with this task_id or request_id')
    .option('--actor <id>', "with this actor's id or subject_id")
    .option('--event-type <type>', 'with this event_type or capture_mode')
    .option('--since <time>', 'that claim this time or a later one', parseTime)
    .option('--until <time>', 'that claim a time before this', parseTime)
    .addOption(flags.json());
  addHostedOptions(records).action(showRecords);

  const ofRecord = (name: string, example: string): Command =>
    addHostedOptions(
      withExample(program.command(name), example)
        .requiredOption('--chain <chain>', "the chain's name")
        .requiredOption('--record <position>', "the record's position, counted from 1", wholeNumber(1)),
    );

  ofRecord('content', 'anchorlog content --chain agent-7 --record 12 --out reasoning.txt')
    .description("fetch a hosted record's content")
    .option('--field <path>', 'which protected field, for an aat-ref-1 record')
    .option('--out <file>', 'save it there (default: print it)')
    .action(async (options: RecordFlags & { out?: string }) => {
      const { bytes, salt } = await (
        await recordsClient(options)
      ).client.content(options.chain, options.record, options.field);
      if (salt.length > 0) remark(`Salt: ${toHex(salt)}`);
      if (options.out) await replaceFile(options.out, Buffer.from(bytes), OWNER_ONLY);
      else await output([bytes]);
    });

  ofRecord('redact', 'anchorlog redact --chain agent-7 --record 12 --reason "erasure request 311"')
    .description("erase a hosted record's content for good; exits 3 if it is still leaving the store's files")
    .requiredOption('--reason <text>', "why; it goes into the tenant's events, which cannot be erased")
    .option('--field <path>', 'only this protected field')
    .action(async (options: RecordFlags & { reason: string }) => {
      const { chain, record, reason, field } = options;
      const { erased, purged } = await (await recordsClient(options)).client.redact(chain, record, reason, field);
      print(
        erased.length > 0 ? `Erased ${erased.join(', ')} of record ${record} of ${chain}.` : 'It was erased already.',
      );
      if (purged) return;
      remark("Nobody can read it now, but it is still in the store's files. Run this again to learn when it is gone.");
      process.exitCode = EXIT.unconfirmed;
    });
}

/** Exactly as it is into a file or a pipe, and with no control code onto a terminal. */
async function output(chunks: AsyncIterable<Uint8Array | string> | Iterable<Uint8Array>): Promise<void> {
  async function* harmless(): AsyncGenerator<string> {
    const decoder = new TextDecoder();
    for await (const chunk of chunks) {
      const text = typeof chunk === 'string' ? chunk : decoder.decode(chunk, { stream: true });
      yield text.split('\n').map(printable).join('\n');
    }
  }
  await pipeline(process.stdout.isTTY ? harmless() : chunks, process.stdout, { end: false }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    },
  );
}

async function showRecords(options: RecordsFlags): Promise<void> {
  const { client } = await recordsClient(options);
  const { chain, from, to, task, actor, eventType: event_type } = options;
  const [since, until] = [options.since, options.until].map((time) => (time === undefined ? time : formatTime(time)));
  const isQuery = [task, actor, event_type, since, until].some((filter) => filter !== undefined);
  if ((from ?? to) !== undefined && (isQuery || chain === undefined))
    throw wrongCall('--from and --to go with --chain alone');
  if (!isQuery)
    return chain === undefined ? showChains(client, options.json) : output(client.read(chain, { from, to }));

  async function* lines(): AsyncGenerator<string> {
    for await (const found of client.query({ chain, task, actor, event_type, since, until }))
      yield `${JSON.stringify(found)}\n`;
  }
  await output(lines());
}

async function showChains(client: RecordsClient, json: boolean | undefined): Promise<void> {
  const chains: HostedChain[] = [];
  for await (const chain of client.chains()) chains.push(chain);
  chains.sort((a, b) => (a.chain < b.chain ? -1 : 1));
  if (json) return printJson(chains);
  const rows = chains.map(({ chain, profile, length, lost }) => [chain, profile, length, lost].map(String));
  printAll(tableLines([['CHAIN', 'PROFILE', 'RECORDS', 'LOST'], ...rows]));
}
