import { once } from 'node:events';
import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { malformed, wrongCall } from '../../../proofs/errors.js';
import { createProxyAgent } from '../../net/fetch.js';
import { isLoopback } from '../../net/loopback.js';

/** A call is never sent twice, so an idle connection is dropped before a server is likely to close it under one. */
const IDLE_CONNECTION_MS = 2000;
const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** No message quotes the URL, whose path or query may hold a key. @throws `bad-argument` */
export function parseUpstreamUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw wrongCall('--url is not an http:// or https:// URL');
  if (url.username || url.password) throw wrongCall('--url must not hold a user or password');
  if (url.protocol === 'http:' && !isLoopback(url.hostname)) {
    throw wrongCall("--url needs https:// for a server on another machine, because clients' tokens pass through");
  }
  return url;
}

/** The MCP server's one endpoint, reached through any proxy that the environment names. It follows no redirect. */
export class Upstream {
  private constructor(
    private readonly url: URL,
    private readonly agent: http.Agent,
  ) {}

  static async open(url: URL): Promise<Upstream> {
    const { Agent } = url.protocol === 'https:' ? https : http;
    return new Upstream(url, (await createProxyAgent()) ?? new Agent({ keepAlive: true, timeout: IDLE_CONNECTION_MS }));
  }

  /** Resolves with the head of the answer. */
  async send(
    method: string,
    headers: IncomingHttpHeaders,
    body: Buffer | undefined,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    signal.throwIfAborted();
    const { url, agent } = this;
    const request = (url.protocol === 'https:' ? https : http).request(url, {
      method,
      headers: { ...headers, 'accept-encoding': 'identity' },
      agent,
    });
    // The option `signal` would also destroy a connection that has since gone on to another request.
    const abort = (): void => void request.destroy();
    signal.addEventListener('abort', abort);
    request.on('close', () => signal.removeEventListener('abort', abort));
    request.on('error', () => undefined).end(body);
    const [answer] = (await once(request, 'response', { signal })) as [IncomingMessage];
    return answer.on('error', () => undefined);
  }

  close(): void {
    this.agent.destroy();
  }
}

/** An answer's body, without the compression that a server may use although it was asked not to. */
export function decodedBody(answer: IncomingMessage): Readable {
  const encoding = answer.headers['content-encoding']?.trim().toLowerCase() || 'identity';
  if (encoding === 'identity' || answer.headers['content-length'] === '0') return answer;
  const decoder = DECODERS.get(encoding);
  if (!decoder) throw malformed('its Content-Encoding is not gzip, deflate or br');
  return pipeline(answer, decoder(), () => undefined);
}
