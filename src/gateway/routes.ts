import type { ServerResponse } from 'node:http';
import type { Router } from 'express';
import { JSON_TYPE, reply, strictRouter } from '../service/http/app.js';
import { INTERRUPTED, type Actions } from './actions.js';
import { readMessage } from './bodies.js';
import { actionRequest, approvalRequest, inputReport, outcomeReport } from './messages.js';

/** Is aborted if the caller goes away before its answer has ended. */
export function untilCallerLeaves(response: ServerResponse): AbortController {
  const left = new AbortController();
  if (response.destroyed) left.abort();
  response.on('close', () => void (response.writableEnded || left.abort()));
  return left;
}

/** The routes with which a caller asks to act, and reports what came of it. @param limit is the most bytes of a body. */
export function actionRoutes(actions: Actions, limit: number): Router {
  const router = strictRouter();

  router.post('/v1/actions', async (request, response) => {
    const left = untilCallerLeaves(response);
    const message = await readMessage(request, actionRequest, limit);
    const action = await actions.begin(message, left);
    const line = `${JSON.stringify({ action_id: action.id })}\n`;
    if (response.destroyed) return action.end(INTERRUPTED);
    if (!message.hold) return reply(response, JSON_TYPE, line, 201);
    response.on('close', () => void action.end(INTERRUPTED));
    response.writeHead(201, { 'Content-Type': JSON_TYPE }).write(line);
    void action.ended.then(() => response.end());
  });

  router.post('/v1/actions/:id/input', async (request, response) => {
    const { input } = await readMessage(request, inputReport, limit);
    await actions.find(request.params.id).recordInput(input);
    response.status(204).end();
  });

  router.post('/v1/actions/:id/outcome', async (request, response) => {
    const outcome = await readMessage(request, outcomeReport, limit);
    await actions.report(actions.find(request.params.id), outcome);
    response.status(204).end();
  });

  router.post('/v1/approvals', async (request, response) => {
    const id = await actions.approve(await readMessage(request, approvalRequest, limit));
    reply(response, JSON_TYPE, JSON.stringify({ approval_id: id }), 201);
  });

  return router;
}
