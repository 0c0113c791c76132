import type { ServerResponse } from 'node:http';
import type { RequestHandler } from 'express';
import pLimit from 'p-limit';
import type { ClientLimits } from '../config.js';
import { Problem } from './problem.js';

/** The memory for answers that their readers have not taken yet. It holds four of the largest entry bundles. */
const MAX_UNSENT_BYTES = 65 * 1024 * 1024;

/**
 * Returns middleware that runs a few reads at once and queues a limited number more, so that readers cannot crowd out
 * writes. Entry bundles have their own queue, because they take far longer to read and check than anything else.
 *
 * A read gives up its place once its answer is made, so a reader that takes nothing holds up no other. Such answers
 * wait in a limited amount of memory, and the oldest lose their connections when it is full.
 */
export function readQueue(limits: ClientLimits): RequestHandler {
  const [reads, bundles] = [pLimit(limits.reads_at_once), pLimit(limits.bundles_at_once)];
  const unsent = new Map<ServerResponse, number>();
  let unsentBytes = 0;

  function forget(response: ServerResponse): void {
    unsentBytes -= unsent.get(response) ?? 0;
    unsent.delete(response);
  }

  function holdUnsent(response: ServerResponse): void {
    const bytes = response.socket?.destroyed === false ? response.writableLength : 0;
    if (bytes === 0) return;
    for (const oldest of unsent.keys()) {
      if (unsentBytes + bytes <= MAX_UNSENT_BYTES) break;
      forget(oldest);
      oldest.destroy();
    }
    unsent.set(response, bytes);
    unsentBytes += bytes;
    response.once('close', () => forget(response));
  }

  return (request, response, next) => {
    const limit = request.path.includes('/tile/entries/') ? bundles : reads;
    if (limit.activeCount + limit.pendingCount >= limit.concurrency + limits.reads_waiting) {
      throw new Problem(503, 'busy', 'the server has more reads waiting than it may hold');
    }
    void limit(async () => {
      if (request.socket.destroyed) return;
      const answered = whenAnswered(response);
      next();
      await answered;
      holdUnsent(response);
    });
  };
}

/**
 * Resolves once the handler has answered. A reader that hangs up does not stop the handler's work, so hanging up alone
 * must not free its place in the queue.
 */
function whenAnswered(response: ServerResponse): Promise<void> {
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
