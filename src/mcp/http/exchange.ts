import { once } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import getRawBody from 'raw-body';
import { AnchorlogError, malformed } from '../../../proofs/errors.js';
import { errorAnswer, MAX_MESSAGE_BYTES, RPC_ERROR, unanswered, type Message } from '../json-rpc.js';
import type { CallRequest } from '../requests.js';
import { readEvents, writeEvent } from './events.js';
import { endToEnd, isStateless } from './headers.js';
import type { Place } from './sessions.js';
import { decodedBody, type Upstream } from './upstream.js';

/** How long the proxy goes on reading an answer, for the record's sake, after its client has gone. */
const AFTER_CLIENT_MS = 600_000;

export interface ExchangeOptions {
  method: string;
  headers: IncomingHttpHeaders;
  /** The messages in the request's body. */
  requests: readonly Message[];
  isBatch: boolean;
  place: Place;
  response: ServerResponse;
  /** Is aborted if the client goes away before its answer has ended. */
  left: AbortSignal;
  warn: (text: string) => void;
}

export function sendJson(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(text);
}

/** One request to the server and its answer, of which the client gets each part once the relay has seen it. */
export class Exchange {
  readonly #options: ExchangeOptions;
  /** Closes the request to the server. Its reason is recorded for the calls that are still open. */
  readonly #stop = new AbortController();
  #status: number | undefined;
  /** Whether the client has had an event's ID, with which it can ask for the rest of the stream. */
  #isResumable = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: ExchangeOptions) {
    this.#options = options;
  }

  get hasOpenCalls(): boolean {
    return this.#openCalls().length > 0;
  }

  stop(reason: string): void {
    this.#stop.abort(reason);
  }

  /**
   * Resolves once the answer has ended and its calls have their outcomes. It never rejects.
   * @param onTaken is told whether the server took the request.
   */
  async run(upstream: Upstream, body: Buffer | undefined, onTaken?: (isTaken: boolean) => void): Promise<void> {
    const { method, headers, place, left } = this.#options;
    if (left.aborted) this.stop('client-left');
    left.addEventListener('abort', this.#onClientLeft);
    let answer: IncomingMessage | undefined;
    let problem: string | undefined;
    try {
      answer = await upstream.send(method, headers, body, this.#stop.signal);
      const status = (this.#status = answer.statusCode!);
      onTaken?.(status < 300);
      await place.noteAnswer(status, answer.headers);
      if (status >= 300 && status < 400) {
        // A client that followed it would go round the proxy. Its target is not quoted, because it may hold a key.
        throw malformed(`it is a redirect (${status}), which is not followed; check --url, and its final slash`);
      }
      const isStream = status < 300 && /^text\/event-stream\s*(;|$)/i.test(answer.headers['content-type'] ?? '');
      await (isStream ? this.#passEvents(answer, decodedBody(answer)) : this.#passBody(answer, decodedBody(answer)));
    } catch (error) {
      answer?.destroy();
      problem = describe(error, answer !== undefined);
    }
    left.removeEventListener('abort', this.#onClientLeft);
    clearTimeout(this.#timer);
    if (!answer) onTaken?.(false);
    await this.#finish(problem);
  }

  readonly #onClientLeft = (): void => {
    if (isStateless(this.#options.headers)) return this.stop('cancelled-while-running');
    // Before 2026-07-28 a lost connection cancels nothing. A server may refuse to resume a stream that is still open.
    if (this.#isResumable || !this.hasOpenCalls) return this.stop('client-left');
    this.#timer = setTimeout(() => this.stop('client-left'), AFTER_CLIENT_MS);
  };

  async #passBody({ headers }: IncomingMessage, body: Readable): Promise<void> {
    const { place, requests, response } = this.#options;
    const status = this.#status!;
    const bytes = await getRawBody(body, { limit: MAX_MESSAGE_BYTES });
    await place.relay.fromServer[status < 300 ? 'read' : 'readRejection'](bytes, requests);
    await this.#giveUp(status === 200 ? 'unknown-result' : `http-${status}`);
    response.writeHead(status, endToEnd(headers)).end(bytes);
  }

  async #passEvents({ headers }: IncomingMessage, body: Readable): Promise<void> {
    const { method, headers: sent, place, requests, response, left } = this.#options;
    response.writeHead(this.#status!, endToEnd(headers)).flushHeaders();
    const signal = AbortSignal.any([left, this.#stop.signal]);
    for await (const item of readEvents(body)) {
      if (typeof item !== 'string') {
        // The transport of 2024-11-05 starts with an address for the client's requests, which is not the proxy's.
        if (item.event === 'endpoint') throw malformed('it uses the HTTP+SSE transport, not Streamable HTTP');
        if (item.id && !left.aborted && !isStateless(sent)) {
          this.#isResumable = true;
          place.noteEventId(item.id);
        }
        await place.relay.fromServer.read(Buffer.from(item.data), method === 'POST' ? requests : undefined);
      }
      if (left.aborted) {
        if (!this.hasOpenCalls) return;
      } else if (!response.write(writeEvent(item))) {
        await once(response, 'drain', { signal }).catch(() => undefined);
      }
    }
  }

  /** Deals with the calls that the answer left open, and ends the client's response. */
  async #finish(problem: string | undefined): Promise<void> {
    const { requests, isBatch, response, warn } = this.#options;
    if (response.writableEnded) return;
    const stopped = this.#stop.signal.reason as string | undefined;
    if (problem && !stopped) warn(problem);
    if (this.#isResumable && stopped !== 'proxy-stopped') {
      for (const { call } of this.#openCalls()) call.state = 'detached';
      return void response.end();
    }
    const status = this.#status;
    const reason = stopped ?? (!status ? 'no-answer' : status >= 300 ? `http-${status}` : 'server-ended');
    const why = stopped ? 'the proxy stopped before the server answered' : problem;
    const errors = this.#openCalls().map(({ envelope }) => errorAnswer(envelope, unanswered(reason, why)));
    await this.#giveUp(reason);
    if (response.headersSent) return void response.end(errors.map((data) => writeEvent({ data })).join(''));
    const forOthers = errorAnswer(requests[0], { code: RPC_ERROR.internal, reason, message: why! });
    sendJson(response, 502, isBatch && errors.length > 0 ? `[${errors.join(',')}]` : (errors[0] ?? forOthers));
  }

  #giveUp(reason: string): Promise<void> {
    const { place, requests } = this.#options;
    return place.relay.requests.giveUp(requests, reason, (this.#status ?? Infinity) >= 300);
  }

  #openCalls(): CallRequest[] {
    return this.#options.place.relay.requests.running(this.#options.requests);
  }
}

/** Only our own messages are quoted, because another's could hold a header's value. */
function describe(error: unknown, hasAnswered: boolean): string {
  if (error instanceof AnchorlogError) return `the server's answer cannot be passed on: ${error.message}`;
  const { code = 'an error', status } = error as { code?: string; status?: number };
  if (status === 413) return `the server's answer has over ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`;
  return hasAnswered ? `the server's answer broke off (${code})` : `the server did not answer (${code})`;
}
