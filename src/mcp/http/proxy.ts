// This folder is the MCP proxy's Streamable HTTP transport. Start with `HttpProxy` below, which admits a request, then
// sessions.ts, which finds its relay, and exchange.ts, which passes it on. The proxy adds no credentials of its own,
// and no header's value reaches a record or a warning.

import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, wrongCall } from '../../../proofs/errors.js';
import { MAX_BYTES_IN_FLIGHT } from '../calls.js';
import { readClientText, type ClientText } from '../client-message.js';
import { errorAnswer, MAX_MESSAGE_BYTES, RPC_ERROR } from '../json-rpc.js';
import type { ProxyParts } from '../parts.js';
import type { Refusal } from '../relay.js';
import { Exchange, sendJson } from './exchange.js';
import { isLoopback } from '../../net/loopback.js';
import { endToEnd, findMismatch, isForeign } from './headers.js';
import { Sessions } from './sessions.js';
import { Upstream } from './upstream.js';

const PATH = '/mcp';
const METHODS = ['POST', 'GET', 'DELETE'];
/** Under another charset a server would read other text from the same bytes. */
const JSON_IN_UTF8 = /^application\/json\s*(;\s*charset=("?)utf-?8\2\s*)?$/i;
const MAX_CONNECTIONS = 4096;
/** How long running calls get to end when the proxy is told to stop. */
const GRACE_MS = 5000;
const REPLACEMENT_MS = 10_000;
const NO_BODY: ClientText = { messages: [], isBatch: false, bytes: 0 };

export interface HttpProxyOptions {
  url: URL;
  listen: { host: string; port: number };
  /** The log's token. A client that sends it has mistaken whose token is wanted. */
  logToken: string | undefined;
  warn: (text: string) => void;
}

/** A request that is turned away before its messages are read. */
class Rejection extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

export class HttpProxy {
  readonly #parts: ProxyParts;
  readonly #options: HttpProxyOptions;
  readonly #upstream: Upstream;
  readonly #sessions: Sessions;
  readonly #server: Server;
  readonly #exchanges = new Map<Exchange, Promise<void>>();
  /** The bytes of the bodies of all open requests. */
  #bodyBytes = 0;

  /** @throws `bad-argument` if it cannot listen. */
  static async start(parts: ProxyParts, options: HttpProxyOptions): Promise<HttpProxy> {
    const { url, listen } = options;
    const isSameHost = url.hostname === 'localhost' || listen.host === 'localhost' || url.host.includes(listen.host);
    if (isLoopback(url.hostname) && isSameHost && url.port === String(listen.port)) {
      throw wrongCall("--url is the proxy's own address");
    }
    const proxy = new HttpProxy(parts, options, await Upstream.open(url));
    await once(proxy.#server.listen(listen), 'listening').catch(({ code }: NodeJS.ErrnoException) => {
      throw wrongCall(`cannot listen on port ${listen.port} (${code}): choose another with --listen`);
    });
    return proxy;
  }

  private constructor(parts: ProxyParts, options: HttpProxyOptions, upstream: Upstream) {
    this.#parts = parts;
    this.#options = options;
    this.#upstream = upstream;
    this.#sessions = new Sessions(parts);
    this.#server = createServer((request, response) => {
      this.#serve(request, response).catch((error: unknown) => this.#reject(error, request, response));
    });
    this.#server.maxConnections = MAX_CONNECTIONS;
  }

  /** The URL to give to clients. */
  get url(): string {
    const { host } = this.#options.listen;
    return `http://${host.includes(':') ? `[${host}]` : host}:${(this.#server.address() as AddressInfo).port}${PATH}`;
  }

  /** Withdraws the calls that wait, gives running ones time to end, and records the outcome of every call. */
  async stop(): Promise<void> {
    const { calls } = this.#parts;
    this.#server.close();
    calls.stopAccepting();
    await calls.waitUntilDecided();
    const running = [...this.#exchanges].flatMap(([{ hasOpenCalls }, ended]) => (hasOpenCalls ? ended : []));
    await Promise.race([Promise.all(running), sleep(GRACE_MS, undefined, { ref: false })]);
    for (const exchange of this.#exchanges.keys()) exchange.stop('proxy-stopped');
    await Promise.all(this.#exchanges.values());
    await calls.abandon('proxy-stopped');
    this.#upstream.close();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.#admit(request);
    const leaving = new AbortController();
    response.on('close', () => void (response.writableFinished || leaving.abort()));
    const [method, headers, left] = [request.method!, endToEnd(request.headers), leaving.signal];
    // The body of a GET or a DELETE is not checked, so it is not passed on.
    const body = method === 'POST' ? await this.#readBody(request, response) : void request.resume();
    const text = body ? readClientText(body, 'body') : NO_BODY;
    if (body) text.fault ??= findMismatch(headers, text.messages);
    const place = this.#sessions.place(method, headers, text.messages);
    const { warn } = this.#options;

    const forward = (): Promise<boolean> =>
      new Promise((onTaken) => {
        const { messages: requests, isBatch } = text;
        const exchange = new Exchange({ method, headers, requests, isBatch, place, response, left, warn });
        const ended = exchange.run(this.#upstream, body, onTaken).finally(() => this.#exchanges.delete(exchange));
        this.#exchanges.set(exchange, ended);
      });
    const refuse = async ({ fault, toClient, toServer }: Refusal): Promise<void> => {
      if (toServer && fault.code !== RPC_ERROR.headers) {
        const sent = this.#upstream.send(method, headers, Buffer.from(toServer), AbortSignal.timeout(REPLACEMENT_MS));
        (await sent.catch(() => undefined))?.resume();
      }
      // The client has cancelled its only request, and expects no answer.
      if (!toClient && !toServer && fault.reason === 'cancelled') return void response.writeHead(202).end();
      // With another status, clients report a failed connection and drop the error's reason.
      const isAnswer = toClient && (fault.code === RPC_ERROR.internal || fault.code === RPC_ERROR.params);
      const status = isAnswer ? 200 : fault.code === RPC_ERROR.internal ? 503 : 400;
      sendJson(response, status, toClient ?? errorAnswer(undefined, fault));
    };
    const { isStranger } = place;
    await place.relay.fromClient(text, { forward, refuse, signal: left, isStranger, refusesUnasked: true });
  }

  #admit({ method, url, headers }: IncomingMessage): void {
    const { logToken } = this.#options;
    if (isForeign(headers)) throw new Rejection(403, 'foreign-origin', "the Host or the Origin is not the proxy's");
    if (url!.replace(/\/?(\?.*)?$/, '') !== PATH)
      throw new Rejection(404, 'not-found', `the proxy serves only ${PATH}`);
    if (!METHODS.includes(method!)) throw new Rejection(405, 'bad-method', 'the method is not POST, GET or DELETE');
    if (logToken && Object.values(headers).some((value) => String(value).includes(logToken))) {
      throw new Rejection(400, 'log-token', "a header holds the log's token, which the MCP server must not get");
    }
    if (method !== 'POST') return;
    if (
      !JSON_IN_UTF8.test(headers['content-type'] ?? '') ||
      (headers['content-encoding'] ?? 'identity') !== 'identity'
    ) {
      throw new Rejection(415, 'bad-message', 'the body must be application/json in UTF-8, and not compressed');
    }
  }

  async #readBody(request: IncomingMessage, response: ServerResponse): Promise<Buffer> {
    const tooLarge = (): Rejection =>
      new Rejection(413, 'too-large', `the body has over ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`);
    if (Number(request.headers['content-length']) > MAX_MESSAGE_BYTES) throw tooLarge();
    const chunks: Buffer[] = [];
    let length = 0;
    response.on('close', () => (this.#bodyBytes -= length));
    // The request must outlive a refusal, or its connection would close before the client is told.
    for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      if (response.destroyed) throw new Rejection(400, 'bad-message', 'the body was cut short');
      chunks.push(chunk);
      length += chunk.length;
      this.#bodyBytes += chunk.length;
      if (length > MAX_MESSAGE_BYTES) throw tooLarge();
      if (this.#bodyBytes <= MAX_BYTES_IN_FLIGHT) continue;
      throw new Rejection(503, 'too-many-calls', `${MAX_BYTES_IN_FLIGHT / 2 ** 20} MiB of requests are in flight`);
    }
    return Buffer.concat(chunks.splice(0));
  }

  #reject(error: unknown, request: IncomingMessage, response: ServerResponse): void {
    if (response.destroyed || request.readableAborted) return;
    const { status, reason, message } =
      error instanceof Rejection ? error : new Rejection(500, 'internal', messageOf(error));
    // Clients look for OAuth metadata under other paths as a matter of course.
    if (status !== 404) this.#options.warn(`a request was not passed to the server: ${message}`);
    if (response.headersSent) return void response.destroy();
    request.resume();
    if (status === 405) response.setHeader('allow', METHODS.join(', '));
    sendJson(response, status, errorAnswer(undefined, { code: RPC_ERROR.request, reason, message }));
  }
}
