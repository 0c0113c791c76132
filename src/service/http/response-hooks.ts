import type { IncomingMessage, ServerResponse } from 'node:http';
import { Histogram } from 'prom-client';
import { damageReporter } from '../damage.js';
import { refusalCounter, type Telemetry } from '../telemetry.js';
import { Problem, sendProblem, toProblem } from './problem.js';

// The hooks that end every request, whether Express or the fast path handled it: one records its latency, and the other
// answers an error. They get the route's pattern and never the URL, which can contain a chain's name.

/** The statuses that are counted in `anchorlog_refusals_total`. */
const REFUSAL_STATUSES = [401, 413, 429, 503];

export type ResponseHook<More extends unknown[] = []> = (
  request: IncomingMessage,
  response: ServerResponse,
  route: string,
  ...more: More
) => void;

export interface ErrorResponderOptions extends Pick<Telemetry, 'logger'>, Partial<Pick<Telemetry, 'metrics'>> {
  /** Called before a problem is sent, with the route's method and pattern. It must never throw. */
  onProblem?(problem: Problem, route: string): Promise<void>;
}

/**
 * Returns a hook that records a request's latency. Its `start` is the `performance.now()` at which the request arrived.
 */
export function createLatencyRecorder({ logger, metrics }: Telemetry): ResponseHook<[start: number]> {
  const latency = new Histogram({
    name: 'anchorlog_request_duration_seconds',
    help: 'Time from a request to the end of its answer',
    labelNames: ['method', 'route', 'status'],
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10],
    registers: [metrics],
  });
  return ({ method }, { statusCode: status }, route, start) => {
    const seconds = (performance.now() - start) / 1000;
    latency.observe({ method, route, status }, seconds);
    logger.debug({ method, route, status, seconds }, 'request');
  };
}

/**
 * Returns a hook that answers an error with its problem. An unexpected error is logged, and answered with a plain 500.
 */
export function createErrorResponder({
  logger,
  metrics,
  onProblem,
}: ErrorResponderOptions): ResponseHook<[error: unknown]> {
  const countRefusal = metrics && refusalCounter(metrics);
  const reportDamage = damageReporter({ logger, metrics }, 'request');
  const answer = async (...[request, response, route, error]: Parameters<ResponseHook<[unknown]>>): Promise<void> => {
    const problem = toProblem(error);
    if (!problem) logger.error({ err: error }, 'a request failed');
    else if (problem.code === 'damaged-record') reportDamage(problem.message);
    else if (REFUSAL_STATUSES.includes(problem.status)) countRefusal?.(problem.code);
    // An answer that a route has ended itself says what went wrong. Any other that is under way must not look whole.
    if (response.writableEnded) return;
    if (response.headersSent) return void response.destroy();
    // Keep draining the body, because a client that is still sending would otherwise never read the answer.
    request.resume();
    if (problem) await onProblem?.(problem, `${request.method} ${route}`);
    sendProblem(response, problem ?? new Problem(500, 'internal', 'the server failed; its log says why'));
  };
  return (...args) => void answer(...args);
}
