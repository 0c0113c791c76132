import type { ServerResponse } from 'node:http';
import cors from 'cors';
import express, { Router, type ErrorRequestHandler, type Express, type Request, type RequestHandler } from 'express';
import helmet from 'helmet';
import { Histogram } from 'prom-client';
import type { Store } from '../store/store.js';
import { notFound, Problem, sendProblem, toProblem } from './problem.js';
import { readAccess } from './read-access.js';
import { addGauge, refusalCounter, type Telemetry } from './telemetry.js';

export const TEXT = 'text/plain; charset=utf-8';
export const BYTES = 'application/octet-stream';

const REFUSALS = [401, 413, 429, 503];

export interface AppParts extends Telemetry {
  store: Store;
  routes: RequestHandler[];
  /** Who may read the metrics. By default, anyone. */
  access?: RequestHandler;
  /** @throws why the server takes no writes now. */
  requireReady(): void;
  /** Called before a refusal is sent, with the route's method and pattern. It never throws. */
  onProblem?(problem: Problem, route: string): Promise<void>;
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

export function createApp(parts: AppParts): Express {
  const { store, logger, metrics } = parts;
  addGauge(metrics, 'anchorlog_halted', '1 once the server has stopped signing', () => Number(store.halted.aborted));
  store.halted.addEventListener('abort', () => {
    const { code, message } = store.halted.reason as { code: string; message: string };
    logger.error({ code }, `halted, and signing nothing more: ${message}`);
  });

  const app = express();
  app.disable('etag');
  app.use(
    measure(parts),
    helmet({ crossOriginResourcePolicy: { policy: 'cross-origin' }, strictTransportSecurity: false }),
    cors({ methods: ['GET', 'HEAD'], exposedHeaders: ['Retry-After', 'Content-Salt'] }),
    (_request, response, next) => {
      // Only a tile that exists may be cached, and its route says so.
      response.setHeader('Cache-Control', 'no-store');
      next();
    },
  );
  app.use(operationalRoutes(parts), ...parts.routes, () => {
    throw notFound('there is no such route');
  });
  app.use(countRefusals(parts), answerError(parts));
  return app;
}

function operationalRoutes({ metrics, requireReady, access = readAccess(undefined) }: AppParts): Router {
  return strictRouter()
    .get('/healthz', (_request, response) => reply(response, TEXT, 'ok\n'))
    .get('/readyz', (_request, response) => {
      requireReady();
      reply(response, TEXT, 'ok\n');
    })
    .get('/metrics', access, async (_request, response) =>
      reply(response, metrics.contentType, await metrics.metrics()),
    );
}

/** The route's pattern, never the URL, which can hold a chain's name. */
function routeOf(request: Request): string {
  return (request.route as { path?: string } | undefined)?.path ?? 'none';
}

function measure({ logger, metrics }: Telemetry): RequestHandler {
  const latency = new Histogram({
    name: 'anchorlog_request_duration_seconds',
    help: 'Time from a request to the end of its answer',
    labelNames: ['method', 'route', 'status'],
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10],
    registers: [metrics],
  });
  return (request, response, next) => {
    const stopTimer = latency.startTimer();
    response.on('finish', () => {
      const labels = { method: request.method, route: routeOf(request), status: response.statusCode };
      const seconds = stopTimer(labels);
      logger.debug({ ...labels, seconds }, 'request');
    });
    next();
  };
}

function countRefusals({ metrics }: Telemetry): ErrorRequestHandler {
  const refused = refusalCounter(metrics);
  return (error: unknown, _request, _response, next) => {
    const problem = toProblem(error);
    if (problem && REFUSALS.includes(problem.status)) refused(problem.code);
    next(error);
  };
}

export function answerError({ logger, onProblem }: Pick<AppParts, 'logger' | 'onProblem'>): ErrorRequestHandler {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- Express knows an error handler by its four parameters
  return async (error: unknown, request, response, _next) => {
    const problem = toProblem(error);
    if (!problem) logger.error({ err: error }, 'a request failed');
    if (response.headersSent) return void response.destroy();
    // Whoever is still sending would not see the answer if we stopped reading.
    request.resume();
    if (problem) await onProblem?.(problem, `${request.method} ${routeOf(request)}`);
    sendProblem(response, problem ?? new Problem(500, 'internal', 'the server failed; its log says why'));
  };
}
