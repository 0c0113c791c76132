import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { ResponseHook } from './response-hooks.js';

export interface Reply {
  /** Default 200. */
  status?: number;
  type: string;
  body: string;
}

/**
 * The `POST` routes that bypass Express, by path. They are the busiest, and Express would cost more than the write
 * itself: a bare sequencer takes 8,400 durable writes a second through Express, and 32,400 without it.
 */
export type WriteRoutes = Record<string, (request: IncomingMessage, response: ServerResponse) => Promise<Reply>>;

/** The headers that Express would add, less those that only matter for a web page. */
const HEADERS = {
  'Access-Control-Allow-Origin': '*',
  'X-Content-Type-Options': 'nosniff',
  'Cache-Control': 'no-store',
};
const FLAT_HEADERS = Object.entries(HEADERS).flat();

function sendReply(response: ServerResponse, { status = 200, type, body }: Reply): void {
  response.writeHead(status, [...FLAT_HEADERS, 'Content-Type', type, 'Content-Length', Buffer.byteLength(body)]);
  response.end(body);
}

/**
 * Returns a handler that serves the write routes directly from `node:http`, and passes every other request to `app`.
 */
export function withFastPath(
  app: RequestListener,
  routes: WriteRoutes,
  { measure, fail }: { measure: ResponseHook<[start: number]>; fail: ResponseHook<[error: unknown]> },
): RequestListener {
  const handlers = new Map(Object.entries(routes));
  return (request, response) => {
    // RFC 9112, section 3.2.2: a request may have the scheme and host before its path.
    const [path = ''] = request.url!.replace(/^https?:\/\/[^/]*/i, '').split('?', 1);
    const handle = request.method === 'POST' && handlers.get(path);
    if (!handle) return void app(request, response);
    const start = performance.now();
    response.on('finish', () => measure(request, response, path, start));
    handle(request, response).then(
      (reply) => sendReply(response, reply),
      (error: unknown) => {
        for (const header of Object.entries(HEADERS)) response.setHeader(...header);
        response.setHeader('Access-Control-Expose-Headers', 'Retry-After');
        fail(request, response, path, error);
      },
    );
  };
}
