import type { ServerResponse } from 'node:http';
import type { RequestHandler } from 'express';
import pLimit from 'p-limit';
import type { ClientLimits } from '../config.js';
import { Problem } from './problem.js';

/**
 * Returns middleware that runs a few reads at once and queues a limited number more, so that readers cannot crowd out
 * writes. Entry bundles have their own queue, because they are large enough for a slow reader to hold a place for long.
 */
export function readQueue(limits: ClientLimits): RequestHandler {
  const [reads, bundles] = [pLimit(limits.reads_at_once), pLimit(limits.bundles_at_once)];
  return (request, response, next) => {
    const limit = request.path.includes('/tile/entries/') ? bundles : reads;
    if (limit.activeCount + limit.pendingCount >= limit.concurrency + limits.reads_waiting) {
      throw new Problem(503, 'busy', 'the server has more reads waiting than it may hold');
    }
    void limit(async () => {
      if (request.socket.destroyed) return;
      const done = whenDone(response);
      next();
      await done;
    });
  };
}

/**
 * Resolves once the handler has answered and the response has closed. A reader that hangs up does not stop the
 * handler's work, so hanging up alone must not free its place in the queue.
 */
function whenDone(response: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    let isClosed = false;
    response.once('close', () => {
      isClosed = true;
      if (response.headersSent || response.writableEnded) resolve();
    });
    // No event fires when a response is ended after its connection has closed, so wrap `end` to find out.
    const end = response.end.bind(response);
    response.end = ((...args: Parameters<typeof end>) => {
      if (isClosed) resolve();
      return end(...args);
    }) as typeof end;
  });
}
