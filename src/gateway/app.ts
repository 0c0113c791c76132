import { timingSafeEqual } from 'node:crypto';
import express, { type ErrorRequestHandler, type Express, type RequestHandler } from 'express';
import { sha256 } from '#hash';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';
import type { Recorder } from '../recorder/recorder.js';
import { JSON_TYPE, reply, strictRouter } from '../service/http/app.js';
import { notFound, Problem, sendProblem, toProblem } from '../service/http/problem.js';
import { bearerToken } from '../service/http/request.js';
import type { Actions } from './actions.js';
import { MAX_BODY_BYTES } from './bodies.js';
import type { IntakeOptions } from './otlp/intake.js';
import { isExport, otlpRoutes, sendStatus } from './otlp/routes.js';
import { actionRoutes } from './routes.js';

/** The status for each of the recorder's errors. */
const STATUSES: Record<number, string[]> = {
  403: ['denied', 'approval-required', 'approval-invalid', 'approval-mismatch', 'authority-expired'],
  422: ['bad-parameters', 'bad-options'],
  503: ['not-recorded', 'queue-full', 'lease-expired', 'cancelled'],
};

function problemOf(error: unknown): Problem | undefined {
  if (!(error instanceof AnchorlogError)) return toProblem(error);
  const { code, message } = error;
  if (code === 'bad-argument') return new Problem(422, 'bad-parameters', message);
  if (code === 'closed') return new Problem(503, 'stopping', message);
  if (code.startsWith('file-')) return new Problem(503, 'not-recorded', message);
  const [status] = Object.entries(STATUSES).find(([, codes]) => codes.includes(code)) ?? [];
  return status ? new Problem(Number(status), code, message) : toProblem(error);
}

/** Builds a request handler from routes, with every error but those of OTLP as a problem document. */
export function createApp(warn: (text: string) => void, ...routes: RequestHandler[]): Express {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- Express knows an error handler by its four parameters
  const answerError: ErrorRequestHandler = (error: unknown, request, response, _next) => {
    const problem = problemOf(error);
    if (!problem) warn(`a request failed: ${messageOf(error)}`);
    if (response.headersSent) return void response.destroy();
    // Keep draining the body, because a client that is still sending would otherwise never read the answer.
    request.resume();
    const send = isExport(request) ? sendStatus : sendProblem;
    return send(response, problem ?? new Problem(500, 'internal', messageOf(error)));
  };
  const refuse: RequestHandler = () => {
    throw notFound('the gateway has no such route');
  };
  return express()
    .disable('x-powered-by')
    .use(...routes, refuse, answerError);
}

/** The routes on the gateway's own address. All but the first two need the token. */
export function publicRoutes(
  recorder: Recorder,
  actions: Actions,
  options: IntakeOptions,
  token: string,
): RequestHandler[] {
  const open = strictRouter();
  open.get('/readyz', (_, response) => {
    const { failure } = recorder.status();
    if (failure) throw new Problem(503, 'not-recorded', `recording is failing: ${failure.reason}`);
    reply(response, JSON_TYPE, '{"ready":true}');
  });
  open.get('/openapi.json', async (_, response) => {
    reply(response, JSON_TYPE, JSON.stringify((await import('./openapi.js')).describeGateway()));
  });

  const expected = sha256(token);
  const requireToken: RequestHandler = (request, _, next) => {
    if (timingSafeEqual(sha256(bearerToken(request.headers.authorization)), expected)) return next();
    throw new Problem(401, 'bad-token', "this is not the gateway's token");
  };
  const status = strictRouter().get('/v1/status', (_, response) => void response.json(recorder.status()));
  return [open, requireToken, actionRoutes(actions, MAX_BODY_BYTES), otlpRoutes(recorder, options), status];
}
