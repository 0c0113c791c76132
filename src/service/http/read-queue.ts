import type { ServerResponse } from 'node:http';
import type { RequestHandler } from 'express';
import pLimit from 'p-limit';
import type { Limits } from '../config.js';
import { Problem } from './problem.js';

/**
 * Lets a few reads run at once and some more wait, so that readers cannot crowd out writes. Entry bundles are large
 * enough for a slow reader to sit on, so they have a queue of their own.
 */
export function readQueue(limits: Limits): RequestHandler {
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

/** Once the answer is both made and gone. A reader that hangs up does not stop the work, so it frees no place. */
function whenDone(response: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    let isClosed = false;
    response.once('close', () => {
      isClosed = true;
      if (response.headersSent || response.writableEnded) resolve();
    });
    // No event tells of an answer that ends after its connection.
    const end = response.end.bind(response);
    response.end = ((...args: Parameters<typeof end>) => {
      if (isClosed) resolve();
      return end(...args);
    }) as typeof end;
  });
}
