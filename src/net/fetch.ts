import type { Agent } from 'node:http';
import { isAnyProxySet, proxyFor } from './proxy-settings.js';

/** The options of `fetch` that our requests use. */
export interface FetchOptions {
  method?: string;
  headers: Record<string, string>;
  body?: string;
  redirect: 'manual';
  signal: AbortSignal;
}

const STATUSES_WITHOUT_BODY = [204, 205, 304];
let sharedAgent: Promise<Agent | undefined> | undefined;

/** Returns a new agent that honours the proxy settings, or undefined if there are none. */
export async function createProxyAgent(): Promise<Agent | undefined> {
  return isAnyProxySet() ? new (await import('./proxy-agent.js')).EnvironmentAgent() : undefined;
}

/**
 * Like the global `fetch`, but honours the proxy settings. It does not use the package undici for that, because loading
 * undici sets the global dispatcher of the whole program.
 */
export async function fetch(url: URL, options: FetchOptions): Promise<Response> {
  if (!proxyFor(url)) return globalThis.fetch(url, options);
  const { method, headers, body, signal } = options;
  const agent = await (sharedAgent ??= createProxyAgent());
  const { request } = await (url.protocol === 'https:' ? import('node:https') : import('node:http'));
  const { Readable } = await import('node:stream');
  signal.throwIfAborted();
  return new Promise((resolve, reject: (error: Error) => void) => {
    // A request that has no socket yet reports no abort.
    signal.addEventListener('abort', () => reject(signal.reason as Error));
    const outgoing = request(url, { method, headers, agent, signal }, (incoming) => {
      try {
        const status = incoming.statusCode!;
        const fields = Object.entries(incoming.headers).map(([name, value]): [string, string] => [name, String(value)]);
        const hasBody = !STATUSES_WITHOUT_BODY.includes(status);
        if (!hasBody) incoming.resume();
        resolve(
          new Response(hasBody ? (Readable.toWeb(incoming) as ReadableStream) : null, { status, headers: fields }),
        );
      } catch (error) {
        // `Response` refuses some statuses and headers that Node's parser takes.
        outgoing.destroy();
        reject(error as Error);
      }
    });
    outgoing.on('error', reject).end(body);
  });
}
