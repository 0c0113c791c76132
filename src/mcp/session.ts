import { setTimeout as sleep } from 'node:timers/promises';
import { isWhole, LineWriter, readLines } from './lines.js';
import type { Recording } from './recording.js';
import { Relay } from './relay.js';
import type { ServerProcess } from './server-process.js';
import type { ToolListCheck } from './tool-list.js';

/** How long waiting calls have once the client's output ends: a script closes it right after its last call. */
const LAST_CALLS_MS = 5000;
/** How long the server then has to end by itself. */
const SERVER_GRACE_MS = 10_000;
const CLOSED_PIPE_GRACE_MS = 1000;

/**
 * Relays between our standard streams and the server until it ends, and records the outcome of every call.
 * `stopping` is aborted with a signal's name. @returns the server's exit code.
 */
export async function runSession(
  server: ServerProcess,
  recording: Recording,
  toolList: ToolListCheck,
  stopping: AbortSignal,
): Promise<number> {
  const client = new LineWriter(process.stdout);
  const relay = new Relay({ recording, toolList, client, server: new LineWriter(server.input) });
  let isStopping = false;
  let failure: Error | undefined;

  const stop = (graceMs: number, signal?: NodeJS.Signals): void => {
    isStopping = true;
    relay.calls.stopTaking();
    server.stop(graceMs, signal);
  };
  const fail = (error: Error): void => {
    // Closing our own input ends its reading with an error, which is no reason to signal a server that is exiting.
    if (isStopping) return;
    failure = error;
    stop(0);
  };
  const lastCalls = async (): Promise<void> => {
    await Promise.race([relay.calls.decided(), sleep(LAST_CALLS_MS, undefined, { ref: false })]);
    relay.calls.stopTaking();
  };
  const readClient = async (): Promise<void> => {
    for await (const line of readLines(process.stdin, 'the client')) {
      // Nothing can follow a line that has no end.
      if (!isWhole(line)) await lastCalls();
      if (isStopping) return;
      await relay.fromClient(line);
    }
    await lastCalls();
    stop(SERVER_GRACE_MS);
  };
  const readServer = async (): Promise<void> => {
    for await (const line of readLines(server.output(), 'the server')) await relay.fromServer(line);
  };

  const signalled = new Promise<void>((resolve) => {
    if (stopping.aborted) resolve();
    stopping.addEventListener('abort', () => resolve());
  });
  void signalled.then(() => stop(0, stopping.reason as NodeJS.Signals));
  void server.exited.then(() => relay.calls.stopTaking());
  server.input.on('error', () => stop(CLOSED_PIPE_GRACE_MS));
  process.stdout.on('error', () => stop(CLOSED_PIPE_GRACE_MS));
  readClient().catch(fail);

  // After a signal, a client that reads no more must not keep the chain open.
  const givenUp = Promise.all([signalled, server.exited]).then(() => sleep(250));
  await Promise.race([readServer().catch((error: Error) => fail((failure ??= error))), givenUp]);
  stop(CLOSED_PIPE_GRACE_MS);
  process.stdin.destroy();
  const code = await server.exited;
  await relay.calls.close();
  if (failure) throw failure;
  return code;
}
