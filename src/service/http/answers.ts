import type { IncomingMessage, ServerResponse } from 'node:http';
import { Histogram } from 'prom-client';
import { refusalCounter, type Telemetry } from '../telemetry.js';
import { Problem, sendProblem, toProblem } from './problem.js';

// What follows every request, whether Express took it or the front did. `route` is a pattern, never the URL, which can
// hold a chain's name.

const REFUSALS = [401, 413, 429, 503];

export type Answering<More extends unknown[] = []> = (
  request: IncomingMessage,
  response: ServerResponse,
  route: string,
  ...more: More
) => void;

export interface FailureParts extends Pick<Telemetry, 'logger'>, Partial<Pick<Telemetry, 'metrics'>> {
  /** Called before a refusal is sent, with the route's method and pattern. It never throws. */
  onProblem?(problem: Problem, route: string): Promise<void>;
}

/** What it gives takes the `performance.now()` at which the request came. */
export function measuring({ logger, metrics }: Telemetry): Answering<[start: number]> {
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

export function failing({ logger, metrics, onProblem }: FailureParts): Answering<[error: unknown]> {
  const refused = metrics && refusalCounter(metrics);
  const answer = async (...[request, response, route, error]: Parameters<Answering<[unknown]>>): Promise<void> => {
    const problem = toProblem(error);
    if (!problem) logger.error({ err: error }, 'a request failed');
    else if (REFUSALS.includes(problem.status)) refused?.(problem.code);
    if (response.headersSent) return void response.destroy();
    // Whoever is still sending would not see the answer if we stopped reading.
    request.resume();
    if (problem) await onProblem?.(problem, `${request.method} ${route}`);
    sendProblem(response, problem ?? new Problem(500, 'internal', 'the server failed; its log says why'));
  };
  return (...args) => void answer(...args);
}
