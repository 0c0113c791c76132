// How `mcp` and `hook` reach their chain's gateway. A hook loads this file at each call, so it imports little.

import { once } from 'node:events';
import { request as httpRequest, type ClientRequest, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';
import { expectationsOf, type Expectations, type RecorderSettings } from './settings.js';
import { socketOf } from './socket.js';

/** The errors that mean that no gateway is there, or that one is just leaving. */
const ABSENT: unknown[] = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE', 'stopping'];
const MAX_STARTS = 4;
const MAX_BUSY_TRIES = 100;
const BUSY_WAIT_MS = 100;

interface Exchange {
  request: ClientRequest;
  response: IncomingMessage;
}

export interface SendOptions {
  signal?: AbortSignal;
  /** Leave the request open after its body. */
  keepOpen?: boolean;
}

/** Calls a chain's gateway over its socket. */
export class GatewayClient {
  readonly #settings: RecorderSettings;
  readonly #headers: Expectations;
  #socketPath: string | undefined;
  #starting: Promise<void> | undefined;

  constructor(settings: RecorderSettings) {
    this.#settings = settings;
    this.#headers = expectationsOf(settings);
  }

  /** Sends a request to the gateway that is there. @throws the gateway's refusal, with its code. */
  async send(path: string, body: string | Buffer, options: SendOptions = {}): Promise<Exchange> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#sendOnce(path, body, options);
      } catch (error) {
        // A Unix socket whose backlog is full refuses a connection at once, where TCP would wait.
        if ((error as { code?: string }).code !== 'EAGAIN' || tries === MAX_BUSY_TRIES) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, BUSY_WAIT_MS));
    }
  }

  async #sendOnce(path: string, body: string | Buffer, { signal, keepOpen }: SendOptions): Promise<Exchange> {
    const socketPath = (this.#socketPath ??= socketOf(this.#settings.file));
    const request = httpRequest({
      socketPath,
      path,
      method: 'POST',
      headers: { ...this.#headers },
      agent: false,
      signal,
    });
    request.on('error', () => undefined)[keepOpen ? 'write' : 'end'](body);
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    if (response.statusCode! < 300) return { request, response: response.on('error', () => undefined) };
    const { code, detail } = JSON.parse(await text(response)) as { code: string; detail: string };
    request.destroy();
    throw new AnchorlogError(code, detail);
  }

  /** Like `send`, but starts a gateway in the background if there is none. The request must be safe to repeat. */
  async sendOrStart(...request: Parameters<GatewayClient['send']>): ReturnType<GatewayClient['send']> {
    for (let starts = 0; ; starts++) {
      try {
        return await this.send(...request);
      } catch (error) {
        if (!ABSENT.includes((error as { code?: string }).code)) throw error;
        if (starts === MAX_STARTS)
          throw new AnchorlogError('not-recorded', `the chain's gateway does not answer: ${messageOf(error)}`);
      }
      await (this.#starting ??= this.#start().finally(() => (this.#starting = this.#socketPath = undefined)));
    }
  }

  /** Resolves once the new process serves, or has found that another one does. */
  async #start(): Promise<void> {
    const { fork } = await import('node:child_process');
    // It has a process group of its own, so that it outlives this caller for the sake of the others.
    const child = fork(new URL('../cli/agents/background.js', import.meta.url), {
      detached: true,
      stdio: 'ignore',
      execArgv: [],
    });
    child.send(this.#settings);
    const ended = once(child, 'exit').then(() => [{ error: 'the gateway ended as it started' }]);
    const [{ error }] = (await Promise.race([once(child, 'message'), ended])) as [{ error?: string }];
    if (child.connected) child.disconnect();
    child.unref();
    if (error) throw new AnchorlogError('not-recorded', error);
  }
}
