import http from 'node:http';
import https from 'node:https';
import getRawBody from 'raw-body';
import { MAX_NOTE_LENGTH } from '../../../proofs/tlog/note.js';
import { LATEST_HEADER, TICKET_HEADER } from '../../../proofs/tlog/witness-protocol.js';
import type { PolicyWitness } from '../../../proofs/tlog/policy.js';
import { prefixUrl } from '../../../proofs/url.js';
import { createProxyAgent } from '../../net/fetch.js';
import { retryAfterMs } from '../../time/retry.js';
import type { LogConfig } from '../config.js';

const UNKNOWN_ISSUER = /SELF_SIGNED_CERT|UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)/;

export interface Reply {
  status: number;
  body: string;
  /** The witness's `Retry-After`, if it sent one. */
  waitMs?: number;
  /** Its `Date`, if it sent one. */
  date?: string;
  /** Its `Location`, if it sent one. */
  location?: string;
  /** The checkpoint in its `LATEST_HEADER`, if it sent one. It is not checked yet. */
  latest?: string;
  /** Whether its `TICKET_HEADER` says that it takes a checkpoint as a ticket. */
  takesTicket?: boolean;
}

/** A reply that neither tlog-witness nor tlog-mirror tells the log how to handle. */
export class UnexpectedReply extends Error {
  readonly waitMs: number | undefined;
  /** Whether asking again is unlikely to help, unlike after a server's error or a request to wait. */
  readonly isRefusal: boolean;

  constructor(message: string, { status, waitMs }: Pick<Reply, 'status' | 'waitMs'>) {
    super(message);
    this.waitMs = waitMs;
    this.isRefusal = status < 500 && waitMs === undefined;
  }
}

/** Calls one route of one witness: a POST if there is a body, and otherwise a GET. */
export type Transport = (route: string, body?: Uint8Array) => Promise<Reply>;

/**
 * Returns a transport over HTTP or HTTPS, through any proxy that the environment names. It follows no redirects, limits
 * the size of a reply, and gives up after `timeoutMs` or once `stop` is aborted.
 */
export function httpTransport(prefix: URL, timeoutMs: number, stop: AbortSignal): Transport {
  const protocol = prefix.protocol === 'https:' ? https : http;
  const ready = createProxyAgent().then((agent) => agent ?? new protocol.Agent({ keepAlive: true }));
  stop.addEventListener('abort', () => void ready.then((agent) => agent.destroy()));

  return async (route, body) => {
    const agent = await ready;
    return new Promise((resolve, reject) => {
      stop.throwIfAborted();
      const type = route === 'add-entries' ? 'application/octet-stream' : 'text/plain; charset=utf-8';
      const request = protocol.request(new URL(route, prefix), {
        method: body ? 'POST' : 'GET',
        agent,
        headers: { 'Content-Type': type },
      });
      const fail = (error: Error): void => {
        clearTimeout(timer);
        request.destroy();
        const isUntrusted = UNKNOWN_ISSUER.test((error as NodeJS.ErrnoException).code ?? '');
        reject(isUntrusted ? new Error(`${error.message}; name a private CA's file in NODE_EXTRA_CA_CERTS`) : error);
      };
      const timer = setTimeout(() => fail(new Error(`no answer to ${route} in ${timeoutMs} ms`)), timeoutMs);
      request.on('error', fail).on('response', (response) => {
        getRawBody(response, { limit: MAX_NOTE_LENGTH }).then((answer) => {
          clearTimeout(timer);
          const status = response.statusCode!;
          resolve({
            status,
            body: answer.toString(),
            date: response.headers.date,
            location: response.headers.location,
            latest: Buffer.from(String(response.headers[LATEST_HEADER] ?? ''), 'base64').toString() || undefined,
            takesTicket: response.headers[TICKET_HEADER] === 'checkpoint',
            waitMs: retryAfterMs(status, response.headers['retry-after']),
          });
        }, fail);
      });
      request.end(body);
    });
  };
}

/** The transport to the witnesses at one URL of the policy. Their requests go to a `submit_url` if the config has one. */
export function transportTo(
  url: string,
  witnesses: readonly PolicyWitness[],
  config: Pick<LogConfig, 'witnesses'>,
  connect: (prefix: URL) => Transport,
): Transport {
  const reading = connect(new URL(url));
  const given = witnesses.map(({ name }) => config.witnesses?.[name]?.submit_url).find(Boolean);
  const submitting = given ? connect(prefixUrl(given)) : reading;
  return (route, body) => (body ? submitting : reading)(route, body);
}
