import type { RequestListener, ServerResponse } from 'node:http';
import cors from 'cors';
import express, { Router, type ErrorRequestHandler, type Request, type RequestHandler } from 'express';
import helmet from 'helmet';
import type { Store } from '../../store/store.js';
import { addGauge, type Telemetry } from '../telemetry.js';
import { failing, measuring, type Answering, type FailureParts } from './answers.js';
import { withFront, type WriteRoutes } from './front.js';
import { servePage } from './page.js';
import { notFound } from './problem.js';
import { readAccess } from './read-access.js';

export const TEXT = 'text/plain; charset=utf-8';
export const JSON_TYPE = 'application/json; charset=utf-8';
export const BYTES = 'application/octet-stream';

export interface AppParts extends Telemetry, Pick<FailureParts, 'onProblem'> {
  store: Store;
  writes?: WriteRoutes;
  /** With a shared store: what a request first waits for, so that it sees all that other processes have done. */
  refresh?: () => Promise<unknown>;
  routes: RequestHandler[];
  /** Who may read the metrics. By default, anyone. */
  access?: RequestHandler;
  /** Gives the server's OpenAPI document. It is called at the first request for it, so a start loads none of that. */
  describe?: () => Promise<object>;
  /** @throws why the server takes no writes now. */
  requireReady(): void;
}

/** Each resource has one spelling, so that no cache holds it under two. */
export function strictRouter(): Router {
  return Router({ caseSensitive: true, strict: true, mergeParams: true });
}

/** Unlike `response.send`, this leaves the content type as it is given. */
export function reply(response: ServerResponse, type: string, body: string | Uint8Array, status = 200): void {
  response.statusCode = status;
  response.setHeader('Content-Type', type);
  response.end(body);
}

export function createApp(parts: AppParts): RequestListener {
  const { store, logger, metrics, refresh } = parts;
  const writes = { ...parts.writes };
  for (const [path, handle] of refresh ? Object.entries(writes) : []) {
    writes[path] = (...args) => refresh!().then(() => handle(...args));
  }
  const [measure, fail] = [measuring(parts), failing(parts)];
  addGauge(metrics, 'anchorlog_halted', '1 once the server has stopped signing', () => Number(store.halted.aborted));
  store.halted.addEventListener('abort', () => {
    const { code, message } = store.halted.reason as { code: string; message: string };
    logger.error({ code }, `halted, and signing nothing more: ${message}`);
  });

  const app = express();
  app.disable('etag');
  app.use(
    (request, response, next) => {
      const start = performance.now();
      response.on('finish', () => measure(request, response, routeOf(request), start));
      next();
    },
    helmet({ crossOriginResourcePolicy: { policy: 'cross-origin' }, strictTransportSecurity: false }),
    cors({ methods: ['GET', 'HEAD'], exposedHeaders: ['Retry-After', 'Content-Salt'] }),
    (_request, response, next) => {
      // Only a tile that exists may be cached, and its route says so.
      response.setHeader('Cache-Control', 'no-store');
      next();
    },
  );
  const router = operationalRoutes(parts);
  if (parts.describe) router.get('/openapi.json', serveOnceMade(parts.describe));
  app.use(router);
  if (refresh) app.use((_request, _response, next) => refresh().then(() => next()));
  app.use(...parts.routes, () => {
    throw notFound('there is no such route');
  });
  return withFront(app.use(answerError(fail)), writes, { measure, fail });
}

function operationalRoutes({ metrics, requireReady, refresh, access = readAccess(undefined) }: AppParts): Router {
  return strictRouter()
    .get('/', servePage)
    .get('/healthz', (_request, response) => reply(response, TEXT, 'ok\n'))
    .get('/readyz', async (_request, response) => {
      await refresh?.();
      requireReady();
      reply(response, TEXT, 'ok\n');
    })
    .get('/metrics', access, async (_request, response) =>
      reply(response, metrics.contentType, await metrics.metrics()),
    );
}

function serveOnceMade(make: () => Promise<object>): RequestHandler {
  let text: Promise<string> | undefined;
  return async (_request, response) => reply(response, JSON_TYPE, await (text ??= make().then(JSON.stringify)));
}

function routeOf(request: Request): string {
  return (request.route as { path?: string } | undefined)?.path ?? 'none';
}

export function answerError(fail: Answering<[error: unknown]>): ErrorRequestHandler {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- Express knows an error handler by its four parameters
  return (error: unknown, request, response, _next) => fail(request, response, routeOf(request), error);
}
