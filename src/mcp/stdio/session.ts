// This folder is the MCP proxy's stdio transport. Start with `runSession` below, which runs the server as a child
// process and gives each line to the relay. A line that passes does so byte for byte.

import { setTimeout as sleep } from 'node:timers/promises';
import { readClientText } from '../client-message.js';
import { errorAnswer, unanswered } from '../json-rpc.js';
import type { ProxyParts } from '../parts.js';
import { Relay, type Route } from '../relay.js';
import { hasLineEnd, LineWriter, readLines } from './lines.js';
import type { ServerProcess } from './server-process.js';

/** How long waiting calls get after the client's output ends. A script closes its output right after its last call. */
const LAST_CALLS_MS = 5000;
/** How long the server then gets to exit by itself. */
const SERVER_GRACE_MS = 10_000;
const CLOSED_PIPE_GRACE_MS = 1000;

/**
 * Relays between this process's standard streams and the server until the server ends, and records the outcome of every
 * call.
 * @param stopping is aborted with the name of the signal to pass on.
 * @returns the server's exit code.
 */
export async function runSession(server: ServerProcess, parts: ProxyParts, stopping: AbortSignal): Promise<number> {
  const [clientInput, serverInput] = [new LineWriter(process.stdout), new LineWriter(server.input)];
  const { calls } = parts;
  const relay = new Relay(parts);
  const refuse: Route['refuse'] = async ({ toClient, toServer }) => {
    if (toServer) await serverInput.write(Buffer.from(`${toServer}\n`));
    if (toClient) await clientInput.write(Buffer.from(`${toClient}\n`));
  };
  let isStopping = false;
  let failure: Error | undefined;

  const stop = (graceMs: number, signal?: NodeJS.Signals): void => {
    isStopping = true;
    calls.stopAccepting();
    server.stop(graceMs, signal);
  };
  const fail = (error: Error): void => {
    // Destroying standard input makes its reader fail. That is no reason to signal a server that is already exiting.
    if (isStopping) return;
    failure = error;
    stop(0);
  };
  const drainWaitingCalls = async (): Promise<void> => {
    await Promise.race([calls.waitUntilDecided(), sleep(LAST_CALLS_MS, undefined, { ref: false })]);
    calls.stopAccepting();
  };
  const readClient = async (): Promise<void> => {
    for await (const line of readLines(process.stdin, 'the client')) {
      // A line with no line end must be the last that the server gets, so the waiting calls go first.
      if (!hasLineEnd(line)) await drainWaitingCalls();
      if (isStopping) return;
      await relay.fromClient(readClientText(line, 'line'), { forward: () => serverInput.write(line), refuse });
    }
    await drainWaitingCalls();
    stop(SERVER_GRACE_MS);
  };
  const readServer = async (): Promise<void> => {
    for await (const line of readLines(server.output(), 'the server')) {
      await relay.fromServer.read(line);
      await clientInput.write(line);
    }
  };

  const signalled = new Promise<void>((resolve) => {
    if (stopping.aborted) resolve();
    stopping.addEventListener('abort', () => resolve());
  });
  void signalled.then(() => stop(0, stopping.reason as NodeJS.Signals));
  void server.exited.then(() => calls.stopAccepting());
  server.input.on('error', () => stop(CLOSED_PIPE_GRACE_MS));
  process.stdout.on('error', () => stop(CLOSED_PIPE_GRACE_MS));
  readClient().catch(fail);

  // After a signal, stop waiting soon after the server exits: a client that has stopped reading must not keep the chain
  // open.
  const givenUp = Promise.all([signalled, server.exited]).then(() => sleep(250));
  await Promise.race([readServer().catch((error: Error) => fail((failure ??= error))), givenUp]);
  stop(CLOSED_PIPE_GRACE_MS);
  process.stdin.destroy();
  const code = await server.exited;
  await calls.abandon('server-ended');
  for (const { envelope } of relay.requests.running()) {
    void clientInput.write(Buffer.from(`${errorAnswer(envelope, unanswered('server-ended'))}\n`));
  }
  if (failure) throw failure;
  return code;
}
