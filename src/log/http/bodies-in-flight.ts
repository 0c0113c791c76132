import type { IncomingMessage } from 'node:http';
import { Problem } from '../../service/http/problem.js';
import type { LogConfig } from '../config.js';
import { TenantBudget } from '../sequence/tenant-budget.js';

/**
 * Each body counts for at least this much, so that many small bodies that never arrive cannot take all the connections.
 */
const MIN_CHARGED_BYTES = 64 * 1024;

export type ReadWithinShare = <Body>(
  tenant: string,
  request: IncomingMessage,
  limit: number,
  read: () => Promise<Body>,
) => Promise<Body>;

/**
 * Returns a function that reads a body within a limit on the memory of all bodies being read, and on each tenant's
 * share of it. A body of unknown length counts as the largest that its route accepts.
 */
export function bodiesInFlight({ body_bytes, tenant_share }: LogConfig): ReadWithinShare {
  const bodies = new TenantBudget(body_bytes, tenant_share);
  return async (tenant, request, limit, read) => {
    const bytes = Math.max(MIN_CHARGED_BYTES, Math.min(limit, Number(request.headers['content-length'] ?? limit)));
    if (bodies.isOverShare(tenant, bytes)) {
      throw new Problem(429, 'tenant-busy', 'this tenant is sending as many bodies at once as it may');
    }
    if (bodies.isFull(bytes)) throw new Problem(503, 'busy', 'the log is reading as many bodies as it may');
    return bodies.holding(tenant, bytes, read);
  };
}
