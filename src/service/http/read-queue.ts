import type { ServerResponse } from 'node:http';
import type { Request, RequestHandler } from 'express';
import pLimit from 'p-limit';
import type { ClientLimits } from '../config.js';
import { Problem } from './problem.js';
import { UnsentAnswers } from './unsent-answers.js';

/**
 * Returns middleware that runs a few reads at once and queues a limited number more, so that readers cannot crowd out
 * writes. Entry bundles and status lists have their own queue, because they take far longer than anything else.
 *
 * A read gives up its place once its answer is made, so a reader that takes nothing holds up no other. Only
 * while the memory for unsent answers is full does it keep the place.
 */
export function readQueue(limits: ClientLimits): RequestHandler {
  const [reads, large] = [pLimit(limits.reads_at_once), pLimit(limits.bundles_at_once)];
  const unsent = new UnsentAnswers(limits);
  return (request, response, next) => {
    const limit = isLargeRead(request) ? large : reads;
    if (limit.activeCount + limit.pendingCount >= limit.concurrency + limits.reads_waiting) {
      throw new Problem(503, 'busy', 'the server has more reads waiting than it may hold');
    }
    void limit(async () => {
      if (request.socket.destroyed) return;
      const answered = whenAnswered(response);
      next();
      await answered;
      await unsent.add(response);
    });
  };
}

export function isLargeRead({ path }: Request): boolean {
  return path.includes('/tile/entries/') || path.endsWith('/v1/statuses');
}

/**
 * Resolves once the handler has answered. A reader that hangs up does not stop the handler's work, so hanging up alone
 * must not free its place in the queue.
 */
export function whenAnswered(response: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    response.once('close', () => response.headersSent && resolve());
    // No event fires when a response is ended after its connection has closed, so wrap `end` to find out.
    const end = response.end.bind(response);
    response.end = ((...args: Parameters<typeof end>) => {
      resolve();
      return end(...args);
    }) as typeof end;
  });
}
