// This folder is the gateway: a chain's one recorder, served to other processes. Start with `Gateway` below, then
// routes.ts and actions.ts. Any HTTP client may call it on a loopback address, with a token. `mcp` and `hook` call it
// on a socket that only its user can open, and start it in the background if none runs. An adapter only translates:
// whether a call may run is always the recorder's answer.

import { EventEmitter, once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import type { AddressInfo, ListenOptions } from 'node:net';
import type { RequestHandler } from 'express';
import { messageOf } from '../../proofs/errors.js';
import { flush, Recorder } from '../recorder/recorder.js';
import type { RecorderOptions, RecorderStatus } from '../recorder/types.js';
import { strictRouter } from '../service/http/app.js';
import { Problem } from '../service/http/problem.js';
import { Actions } from './actions.js';
import { createApp, publicRoutes } from './app.js';
import { MAX_LOCAL_BODY_BYTES } from './bodies.js';
import type { ToolsConfig } from './config.js';
import { hookRoute } from './hooks/route.js';
import { actionRoutes } from './routes.js';
import type { Expectations } from './settings.js';
import { socketOf } from './socket.js';

/** How long running actions get to report when the gateway is told to stop. */
const GRACE_MS = 5000;
/** How long a background gateway waits for the caller that started it. */
const FIRST_CALLER_MS = 10_000;
/** How long it waits for the next hook, which so need not start another. */
const NEXT_HOOK_MS = 600_000;
const IDLE_CHECK_MS = 250;

export interface GatewayOptions {
  recorder: RecorderOptions;
  config: ToolsConfig;
  expectations: Expectations;
  /** Set for a gateway that `mcp` or `hook` started. It stops by itself when nobody needs it. */
  isBackground?: boolean;
  warn: (text: string) => void;
}

export class Gateway {
  /** Resolves once the gateway has stopped and released the chain. */
  readonly stopped: Promise<unknown>;
  readonly #options: GatewayOptions;
  readonly #recorder: Recorder;
  readonly #actions: Actions;
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #servers: Server[] = [];
  #requests = 0;
  /** Until when a background gateway stays although it is idle, by `performance.now()`. */
  #staysUntil = performance.now() + FIRST_CALLER_MS;
  readonly #idleCheck = setInterval(() => this.#checkOnItself(), IDLE_CHECK_MS);
  readonly #routes: RequestHandler[];
  #socketPath: string | undefined;
  #stopping: Promise<void> | undefined;

  /** Opens the chain, and serves it on its socket. @throws what `Recorder.open` does. */
  static async open(options: GatewayOptions): Promise<Gateway> {
    const warnings = new EventEmitter().on('warning', options.warn);
    const onSecurityEvent = ({ message }: { message: string }): void => void warnings.emit('warning', message);
    const gateway = new Gateway(await Recorder.open({ ...options.recorder, onSecurityEvent }), options);
    warnings.on('warning', (text) => gateway.#events.emit('warning', text));
    try {
      await gateway.#listenOnSocket();
      return gateway;
    } catch (error) {
      await gateway.stop(0);
      throw error;
    }
  }

  private constructor(recorder: Recorder, options: GatewayOptions) {
    this.#options = options;
    this.#recorder = recorder;
    this.#actions = new Actions(recorder, options.config);
    this.#routes = this.#localRoutes();
    this.stopped = once(this.#events, 'stopped');
  }

  /** Also serves callers with a token. @returns the port. */
  async listen(address: { host: string; port: number }, token: string): Promise<number> {
    const server = await this.#listen(address, publicRoutes(this.#recorder, this.#actions, this.#options, token));
    return (server.address() as AddressInfo).port;
  }

  stop(graceMs = GRACE_MS): Promise<void> {
    return (this.#stopping ??= this.#stop(graceMs));
  }

  async #stop(graceMs: number): Promise<void> {
    clearInterval(this.#idleCheck);
    await this.#actions.close(graceMs);
    // The socket must be gone before the lock is, or this could remove the socket of the next gateway.
    for (const server of this.#servers) server.close();
    await this.#recorder.close().then(
      (status) => warnOfUnwitnessed(status, this.#warn),
      (error: unknown) => this.#warn(messageOf(error)),
    );
    this.#events.emit('stopped');
    // The answers that waited for this go out first.
    setTimeout(() => this.#servers.forEach((server) => server.closeAllConnections()), 50);
  }

  readonly #warn = (text: string): void => {
    this.#options.warn(text);
    this.#events.emit('warning', text);
  };

  async #listen(address: ListenOptions, routes: RequestHandler[]): Promise<Server> {
    const server = createServer(createApp(this.#warn, ...routes));
    await once(server.listen(address), 'listening');
    this.#servers.push(server);
    return server;
  }

  async #listenOnSocket(): Promise<void> {
    this.#socketPath = undefined;
    const path = socketOf(this.#options.recorder.file);
    // This process has the chain's lock, so a socket that is there was left by one that died.
    if (process.getuid) rmSync(path, { force: true });
    // The body of an attachment lasts as long as its caller does.
    (await this.#listen({ path }, this.#routes)).requestTimeout = 0;
    if (process.getuid) this.#socketPath = path;
  }

  #checkOnItself(): void {
    if (this.#isUnneeded()) return void this.stop(0);
    // Whatever cleans /tmp may remove the socket.
    if (this.#socketPath && !existsSync(this.#socketPath))
      this.#listenOnSocket().catch((error: unknown) => this.#warn(`its socket is gone: ${messageOf(error)}`));
  }

  #isUnneeded(ownRequests = 0): boolean {
    const isIdle = this.#requests === ownRequests && this.#actions.size === 0;
    return this.#options.isBackground === true && isIdle && performance.now() >= this.#staysUntil;
  }

  /** Ends a caller's session. It is called during one of that caller's requests. */
  async #leave(): Promise<RecorderStatus | void> {
    if (this.#isUnneeded(1)) return this.stop(0);
    const status = await this.#recorder[flush]();
    return this.#isUnneeded(1) ? this.stop(0) : status;
  }

  #localRoutes(): RequestHandler[] {
    const admit: RequestHandler = (request, response, next) => {
      this.#admit(request.headers);
      this.#requests++;
      response.on('close', () => this.#requests--);
      next();
    };
    const attach = strictRouter().post('/attach', async (request, response) => {
      const tell = (text: string): void => void (response.writableEnded || response.write(`${JSON.stringify(text)}\n`));
      this.#staysUntil = 0;
      this.#events.on('warning', tell);
      response.on('close', () => this.#events.off('warning', tell)).flushHeaders();
      const { failure } = this.#recorder.status();
      if (failure) tell(`${failure.reason}: ${failure.message}`);
      await new Promise((resolve) => request.resume().on('close', resolve));
      const status = request.complete && (await this.#leave());
      if (status) warnOfUnwitnessed(status, tell);
      response.end();
    });
    const hooks = hookRoute(this.#actions, {
      onActivity: () => void (this.#staysUntil = performance.now() + NEXT_HOOK_MS),
      // The host may be the last thing that runs on this machine, and may end as soon as it has its result.
      onOutcome: async () => this.#recorder.status().failure ?? this.#recorder[flush](),
      onSessionEnd: () => ((this.#staysUntil = 0), this.#leave()),
    });
    return [admit, attach, hooks, actionRoutes(this.#actions, MAX_LOCAL_BODY_BYTES)];
  }

  /** Refuses a caller that expects other settings than the recorder has. */
  #admit(headers: Partial<Record<string, unknown>>): void {
    const { expectations, isBackground, recorder } = this.#options;
    const differs = (name: keyof Expectations): boolean => headers[name] !== expectations[name];
    const refuse = (how: string): Problem =>
      new Problem(409, 'locked', `another recorder is writing ${recorder.file} ${how}`);
    if (differs('anchorlog-chain')) throw refuse(`as the chain ${recorder.chain}`);
    const names = Object.keys(expectations) as (keyof Expectations)[];
    if (isBackground && this.#requests === 0 && this.#actions.size === 0 && names.some(differs)) {
      void this.stop(0);
      throw new Problem(503, 'stopping', 'the gateway makes way for one with other settings');
    }
    const pairsOf = (name: keyof Expectations): [own: string, given?: string][] =>
      expectations[name].split(',').map((own, at) => [own, String(headers[name]).split(',')[at]]);
    // The caller of a gateway that someone runs on purpose may leave any setting out, and needs no token.
    const recordsOtherwise = pairsOf('anchorlog-recording').some(
      ([own, given]) => given !== own && (isBackground || given),
    );
    if (recordsOtherwise || pairsOf('anchorlog-destination').some(([own, given]) => own && given && given !== own))
      throw refuse('with another policy, profile or other such setting');
  }
}

function warnOfUnwitnessed({ records, witnessed }: RecorderStatus, warn: (text: string) => void): void {
  if (witnessed < records) warn(`${records - witnessed} records are not yet witnessed; the next start sends them`);
}
