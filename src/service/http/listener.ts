import http, { type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { messageOf } from '../../../proofs/errors.js';
import type { ServerConfig } from '../config.js';
import { refusalCounter, type Telemetry } from '../telemetry.js';
import { ConnectionLimit } from './connection-limit.js';
import { readTlsIdentity, type TlsIdentity } from './tls.js';

/** Longer than the idle limit of the usual load balancers, and than the log's heartbeat. */
const KEEP_ALIVE_MS = 75_000;
const MAX_PIPELINED = 32;
const TIMEOUT_CODES = ['ERR_HTTP_REQUEST_TIMEOUT', 'ERR_TLS_HANDSHAKE_TIMEOUT'];

export interface ListenerOptions extends Telemetry {
  folder: string;
  config: Pick<ServerConfig, 'tls' | 'limits'>;
  /** Whose request it is, for sharing out connections. By default nobody's is known. */
  ownerOf?(request: IncomingMessage): string | undefined;
  onConnection?(): void;
}

/** Creates an HTTP or HTTPS server, not yet listening, with limits that keep any client from holding it up for long. */
export async function createListener(handler: RequestListener, listenerOptions: ListenerOptions): Promise<http.Server> {
  const { tls, limits } = listenerOptions.config;
  const countRefusal = refusalCounter(listenerOptions.metrics);
  const requestTimeout = Math.ceil(limits.transfer_seconds * 1000);
  const headersTimeout = Math.min(Math.ceil(limits.headers_seconds * 1000), requestTimeout);
  const connectionsCheckingInterval = Math.min(1000, headersTimeout);
  const options = { keepAliveTimeout: KEEP_ALIVE_MS, headersTimeout, requestTimeout, connectionsCheckingInterval };
  const server = tls
    ? await createHttps(
        { ...options, handshakeTimeout: headersTimeout },
        () => readTlsIdentity(listenerOptions.folder, tls),
        listenerOptions,
      )
    : http.createServer(options);

  const connections = new ConnectionLimit(limits.connections, () => countRefusal('too-many-connections'));
  server.on('connection', (socket: Socket) => {
    connections.accept(socket);
    listenerOptions.onConnection?.();
  });
  server.timeout = Math.ceil(limits.stall_seconds * 1000);
  const countTimeout = ({ code = '' }: NodeJS.ErrnoException): void => {
    if (TIMEOUT_CODES.includes(code)) countRefusal('slow-client');
  };
  server.on('tlsClientError', countTimeout);
  server.on(tls ? 'secureConnection' : 'connection', (socket: Socket) => socket.on('error', countTimeout));

  const pipelined = new WeakMap<Socket, number>();
  const cutOff = (socket: Socket, reason: string): void => {
    if (!socket.destroyed) countRefusal(reason);
    socket.destroy();
  };

  function serve(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    connections.use(socket, listenerOptions.ownerOf?.(request));
    // An idle socket is the client's fault only while it is sending or being sent to. Otherwise it is waiting for us.
    response.on('timeout', () => {
      if (!request.complete || socket.writableLength > 0) cutOff(socket, 'slow-client');
    });
    // Node limits how long a request may take to arrive, but not how long the client may take to read the answer.
    response.on('prefinish', () => {
      if (socket.writableLength === 0 || socket.destroyed) return;
      const timer = setTimeout(cutOff, requestTimeout, socket, 'slow-client').unref();
      response.on('close', () => clearTimeout(timer));
    });
    handler(request, response);
  }

  return server.on('request', (request, response) => {
    if (response.socket) return serve(request, response);
    // This request is pipelined behind another. Node would run any number of those at once, and tell only the first
    // when the connection closes. So each waits until it gets the socket, and only so many may wait.
    const { socket } = request;
    const waiting = (pipelined.get(socket) ?? 0) + 1;
    pipelined.set(socket, waiting);
    if (waiting > MAX_PIPELINED) {
      stopParsing(socket);
      return cutOff(socket, 'too-many-pipelined');
    }
    response.once('socket', () => {
      pipelined.set(socket, pipelined.get(socket)! - 1);
      // Wait a tick, because Node has not finished handing the socket over.
      process.nextTick(serve, request, response);
    });
  });
}

/**
 * Node parses all that it has read from a socket, even once that is closed, and one read can hold 2,000 requests. It has
 * no public way to stop, so this makes its parser fail at the next one.
 */
function stopParsing(socket: Socket & { parser?: { onIncoming: () => number } }): void {
  if (socket.parser) socket.parser.onIncoming = () => -1;
}

/** Creates an HTTPS server that reloads its certificate on SIGHUP, and keeps the old one if that fails. */
async function createHttps(
  options: https.ServerOptions,
  read: () => Promise<TlsIdentity>,
  { logger }: Telemetry,
): Promise<https.Server> {
  async function load(): Promise<TlsIdentity['pem']> {
    const { pem, expires } = await read();
    if (expires.getTime() < Date.now()) logger.warn({ expires }, 'the TLS certificate has expired');
    return pem;
  }
  const server = https.createServer({ ...options, ...(await load()) });
  let reloading = Promise.resolve();
  const reload = (): void => {
    reloading = reloading
      .then(async () => {
        server.setSecureContext(await load());
        logger.info('TLS certificate reloaded');
      })
      .catch((error: unknown) => logger.error(`keeping the old TLS certificate: ${messageOf(error)}`));
  };
  process.on('SIGHUP', reload);
  return server;
}
