import { counted } from '../../../proofs/counted.js';
import { AnchorlogError, wrongCall } from '../../../proofs/errors.js';
import { readJsonRecords } from '../../../proofs/json/records.js';
import { RecordError } from '../../../proofs/profiles/profile.js';
import { readInput } from '../../files/records-input.js';
import { print, printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { RecordSender, type SenderOptions } from '../../writer/record-sender.js';
import type { ClientFlags } from '../options.js';
import { recordsClient } from './client.js';

interface AppendFlags extends ClientFlags, SenderOptions {
  json?: boolean;
}

export async function append(path: string, options: AppendFlags): Promise<void> {
  const { client, policy } = await recordsClient(options);
  const sender = new RecordSender(client, options);
  /** Sends the full batches between chunks, so that the input is read no faster than the log takes it. */
  async function* readAndSend(): AsyncGenerator<Uint8Array> {
    for await (const chunk of readInput(path)) {
      yield chunk;
      await sender.send(1);
    }
  }
  const onUnfinished = (line: number): never => {
    throw new RecordError('schema', 'the file ends in the middle of a record', line);
  };

  try {
    await readJsonRecords(readAndSend(), { onObject: (record, line) => sender.add(record, line), onUnfinished });
    await sender.send(0);
  } catch (error) {
    const isRefusal = error instanceof RecordError;
    const retryAdvice = `run this again with --idempotency-key ${sender.key}, and nothing is appended twice`;
    if (sender.sent > 0)
      printStderr(`The first ${sender.sent} records were appended. Once the cause is mended, ${retryAdvice}.`);
    else if (error instanceof AnchorlogError && error.code === 'unreachable')
      printStderr(`The log may have taken records: ${retryAdvice}.`);
    if (!isRefusal) throw error;
    const { code: reason, message: detail, line } = error;
    if (options.json) printJson({ reason, detail, line, chain: options.chain, records: sender.sent });
    printStderr(`Not appended, from record ${sender.sent + 1} on: at line ${line}, ${detail}.`);
    process.exitCode = EXIT.failed;
    return;
  }

  const { sent, last, published } = sender;
  if (!last) throw wrongCall(`${path} has no record`);
  const length = (last.sequence as number | undefined) ?? (last.entry_index as number) + 1;
  if (published && !policy) printStderr("With no policy, the receipt's signatures were not checked.");
  if (options.json)
    printJson({ chain: options.chain, records: sent, length, head: last.hash ?? last.entry_hash, published });
  else
    print(
      `${published ? 'Appended' : 'Stored, but not yet witnessed:'} ${counted(sent, 'record')} to ${options.chain}, up to position ${length}.`,
    );
  if (!published) process.exitCode = EXIT.unconfirmed;
}
