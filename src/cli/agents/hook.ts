import { resolve } from 'node:path';
import type { Command } from 'commander';
import { messageOf, wrongCall } from '../../../proofs/errors.js';
import { GatewayClient } from '../../gateway/client.js';
import { kindOf, MAX_EVENT_BYTES, parseLeniently, type EventKind, type Host } from '../../gateway/hooks/kinds.js';
import type { RecorderSettings } from '../../gateway/settings.js';
import type { Party } from '../../recorder/types.js';
import { printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';

interface HookFlags extends RecorderSettings {
  config?: string;
  onBehalfOf?: Party;
  settings?: Host;
  /** In seconds. */
  timeout: number;
}

/**
 * Passes a coding agent's event to the chain's gateway. A host blocks the tool only on exit 2 with a reason, and runs
 * it after any other failure, so every way out of this process must be that one until the event is known to be another.
 */
export async function runHook(flags: HookFlags, command: Command): Promise<void> {
  if (!flags.file) throw wrongCall('the chain file is needed: give --file');
  if (flags.settings) return (await import('./hook-settings.js')).printSettings(flags.settings, flags, command);
  if (process.stdin.isTTY) throw wrongCall('an event is needed on standard input: see --settings');
  let kind: EventKind = 'before';
  const fail = (error: unknown): never => {
    printStderr(`anchorlog: ${kind === 'before' ? 'blocked' : 'the event may not be recorded'}: ${messageOf(error)}`);
    // After a tool has run, exit 2 would hide its result from the model, which might then run it again.
    process.exit(kind === 'before' ? EXIT.wrongCall : EXIT.failed);
  };
  setTimeout(fail, flags.timeout * 1000, `no answer came within ${flags.timeout} s`).unref();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => fail(`the hook got ${signal}`));
  process.on('uncaughtException', fail);
  try {
    const event = await readInput();
    kind = kindOf(parseLeniently(event));
    if (kind !== 'ignored') await send(event, kind, flags);
  } catch (error) {
    fail(error);
  }
}

async function readInput(): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > MAX_EVENT_BYTES) throw wrongCall(`the event is over ${MAX_EVENT_BYTES >> 20} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function send(event: Buffer, kind: EventKind, flags: HookFlags): Promise<void> {
  const query = new URLSearchParams({ ...flags.onBehalfOf, ...(flags.config && { config: resolve(flags.config) }) });
  const client = new GatewayClient(flags);
  const path = `/hook?${query.toString()}`;
  if (kind !== 'end') return void (await client.sendOrStart(path, event)).response.resume();
  try {
    (await client.send(path, event)).response.resume();
  } catch (error) {
    // Without a gateway, no call is open.
    if (!['ENOENT', 'ECONNREFUSED'].includes((error as NodeJS.ErrnoException).code!)) throw error;
  }
}
