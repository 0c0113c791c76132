import { toHex } from '../../../proofs/encoding.js';
import { wrongCall } from '../../../proofs/errors.js';
import { formatTime } from '../../../proofs/time.js';
import type { HostedChain, RecordsClient } from '../../client/records.js';
import { OWNER_ONLY, replaceFile } from '../../files/files.js';
import { print, printAll, printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { printRaw } from '../../terminal/streams.js';
import { tableLines } from '../../terminal/table.js';
import type { ClientFlags } from '../options.js';
import { recordsClient } from './client.js';

interface RecordsFlags extends ClientFlags {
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

interface RecordFlags extends ClientFlags {
  chain: string;
  record: number;
  field?: string;
}

/** With a filter, this searches the records. Without one, it prints the chain, or lists the chains if none is named. */
export async function showRecords(options: RecordsFlags): Promise<void> {
  const { client } = await recordsClient(options);
  const { chain, from, to, task, actor, eventType: event_type } = options;
  const [since, until] = [options.since, options.until].map((time) => (time === undefined ? time : formatTime(time)));
  const isQuery = [task, actor, event_type, since, until].some((filter) => filter !== undefined);
  if ((from ?? to) !== undefined && (isQuery || chain === undefined))
    throw wrongCall('--from and --to go with --chain alone');
  if (!isQuery)
    return chain === undefined ? showChains(client, options.json) : printRaw(client.read(chain, { from, to }));

  async function* lines(): AsyncGenerator<string> {
    for await (const found of client.query({ chain, task, actor, event_type, since, until }))
      yield `${JSON.stringify(found)}\n`;
  }
  await printRaw(lines());
}

async function showChains(client: RecordsClient, json: boolean | undefined): Promise<void> {
  const chains: HostedChain[] = [];
  for await (const chain of client.chains()) chains.push(chain);
  chains.sort((a, b) => (a.chain < b.chain ? -1 : 1));
  if (json) return printJson(chains);
  const hasExpired = chains.some(({ first_record }) => first_record !== undefined);
  const rows = chains.map(({ chain, profile, length, lost, first_record: first = 1 }) =>
    [chain, profile, length, lost, ...(hasExpired ? [first > length ? 'none' : first] : [])].map(String),
  );
  printAll(tableLines([['CHAIN', 'PROFILE', 'RECORDS', 'LOST', ...(hasExpired ? ['FIRST KEPT'] : [])], ...rows]));
}

export async function showContent(options: RecordFlags & { out?: string }): Promise<void> {
  const { client } = await recordsClient(options);
  const { bytes, salt } = await client.content(options.chain, options.record, options.field);
  if (salt.length > 0) printStderr(`Salt: ${toHex(salt)}`);
  if (options.out) await replaceFile(options.out, Buffer.from(bytes), OWNER_ONLY);
  else await printRaw([bytes]);
}

export async function redact(options: RecordFlags & { reason: string }): Promise<void> {
  const { chain, record, reason, field } = options;
  const { client } = await recordsClient(options);
  const { erased, purged, witnessed = true } = await client.redact(chain, record, reason, field);
  print(erased.length > 0 ? `Erased ${erased.join(', ')} of record ${record} of ${chain}.` : 'It was erased already.');
  if (purged && witnessed) return;
  const lack = purged
    ? 'the erasure is not witnessed yet, so a restore could undo it'
    : "it is still in the store's files";
  printStderr(`Nobody can read it now, but ${lack}. Run this again to learn when it is gone.`);
  process.exitCode = EXIT.unconfirmed;
}
