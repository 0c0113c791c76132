import type { IncomingMessage } from 'node:http';
import { Problem } from '../../service/http/problem.js';
import type { LogConfig } from '../config.js';
import { Shares } from '../sequence/shares.js';

/** So that many small bodies that never come cannot take all the connections either. */
const LEAST_BYTES = 64 * 1024;

export type ReadWithinShare = <Body>(
  tenant: string,
  request: IncomingMessage,
  limit: number,
  read: () => Promise<Body>,
) => Promise<Body>;

/** Bounds the bodies that are being read. One of unknown length counts as the most that its route takes. */
export function bodiesInFlight({ body_bytes, tenant_share }: LogConfig): ReadWithinShare {
  const bodies = new Shares(body_bytes, tenant_share);
  return async (tenant, request, limit, read) => {
    const bytes = Math.max(LEAST_BYTES, Math.min(limit, Number(request.headers['content-length'] ?? limit)));
    if (bodies.isOverShare(tenant, bytes)) {
      throw new Problem(429, 'tenant-busy', 'this tenant is sending as many bodies at once as it may');
    }
    if (bodies.isFull(bytes)) throw new Problem(503, 'busy', 'the log is reading as many bodies as it may');
    return bodies.holding(tenant, bytes, read);
  };
}
