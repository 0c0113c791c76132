// This folder is the HTTP layer that a log and a witness share: the listener and its limits, the read routes, and
// errors as problem documents. Start with `createApp` below; busy write routes bypass Express through fast-path.ts. A
// read route must answer from one published checkpoint, and no client may hold memory or a connection without limit.

import type { RequestListener, ServerResponse } from 'node:http';
import cors from 'cors';
import express, { Router, type ErrorRequestHandler, type Request, type RequestHandler } from 'express';
import helmet from 'helmet';
import type { Store } from '../../store/store.js';
import { addGauge, type Telemetry } from '../telemetry.js';
import { withFastPath, type WriteRoutes } from './fast-path.js';
import { servePage } from './page.js';
import { notFound } from './problem.js';
import { readAccess } from './read-access.js';
import {
  createErrorResponder,
  createLatencyRecorder,
  type ErrorResponderOptions,
  type ResponseHook,
} from './response-hooks.js';

export const TEXT = 'text/plain; charset=utf-8';
export const JSON_TYPE = 'application/json; charset=utf-8';
export const BYTES = 'application/octet-stream';

export interface AppOptions extends Telemetry, Pick<ErrorResponderOptions, 'onProblem'> {
  store: Store;
  writes?: WriteRoutes;
  /**
   * Set for a shared store. Requests wait for it first, so that they see everything that other processes have
   * committed.
   */
  refresh?: () => Promise<unknown>;
  routes: RequestHandler[];
  /** Guards the metrics. By default anyone may read them. */
  access?: RequestHandler;
  /**
   * Builds the server's OpenAPI document. It is first called when that is requested, so a start loads none of its code.
   */
  describe?: () => Promise<object>;
  /** @throws the reason why the server takes no writes at present, if there is one. */
  requireReady(): void;
}

/** Returns a router on which each resource has only one spelling, so that no cache holds it under two URLs. */
export function strictRouter(): Router {
  return Router({ caseSensitive: true, strict: true, mergeParams: true });
}

/** Unlike `response.send`, this leaves the content type as it is given. */
export function reply(response: ServerResponse, type: string, body: string | Uint8Array, status = 200): void {
  response.statusCode = status;
  response.setHeader('Content-Type', type);
  response.end(body);
}

/**
 * Builds a server's request handler from its own routes and the common ones: the web page, health checks and metrics.
 */
export function createApp(options: AppOptions): RequestListener {
  const { store, logger, metrics, refresh } = options;
  const writes = { ...options.writes };
  for (const [path, handle] of refresh ? Object.entries(writes) : []) {
    writes[path] = (...args) => refresh!().then(() => handle(...args));
  }
  const measure = createLatencyRecorder(options);
  const fail = createErrorResponder(options);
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
      response.on('finish', () => measure(request, response, routePattern(request), start));
      next();
    },
    helmet({ crossOriginResourcePolicy: { policy: 'cross-origin' }, strictTransportSecurity: false }),
    cors({ methods: ['GET', 'HEAD'], exposedHeaders: ['Retry-After', 'Content-Salt'] }),
    (_request, response, next) => {
      // Nothing may be cached by default. The route for tiles overrides this for a tile that exists.
      response.setHeader('Cache-Control', 'no-store');
      next();
    },
  );
  const router = operationalRoutes(options);
  if (options.describe) router.get('/openapi.json', serveLazyJson(options.describe));
  app.use(router);
  if (refresh) app.use((_request, _response, next) => refresh().then(() => next()));
  app.use(...options.routes, () => {
    throw notFound('there is no such route');
  });
  return withFastPath(app.use(answerError(fail)), writes, { measure, fail });
}

function operationalRoutes({ metrics, requireReady, refresh, access = readAccess(undefined) }: AppOptions): Router {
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

function serveLazyJson(make: () => Promise<object>): RequestHandler {
  let text: Promise<string> | undefined;
  return async (_request, response) => reply(response, JSON_TYPE, await (text ??= make().then(JSON.stringify)));
}

function routePattern(request: Request): string {
  return (request.route as { path?: string } | undefined)?.path ?? 'none';
}

export function answerError(fail: ResponseHook<[error: unknown]>): ErrorRequestHandler {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- Express knows an error handler by its four parameters
  return (error: unknown, request, response, _next) => fail(request, response, routePattern(request), error);
}
