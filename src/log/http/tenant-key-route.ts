import { createHmac } from 'node:crypto';
import type { Router } from 'express';
import { formatTenantKey } from '../../../proofs/private/scheme.js';
import type { ServerKey } from '../../files/key-file.js';
import { strictRouter } from '../../service/http/app.js';
import { Denial } from '../auth/access.js';
import type { WriteAuth } from '../auth/write-auth.js';

/**
 * The route that gives a tenant the key for its private chains. That key is derived from a seed in the log's key file,
 * which a rotation carries over. So it is stored nowhere else, and survives whatever that file survives.
 */
export function tenantKeyRoute({ tenantSeed, next }: ServerKey, writeAuth: WriteAuth): Router {
  // If release 0.1.0 began the rotation, the two keys have different seeds, and the next one is the one that stays.
  const seed = next?.tenantSeed ?? tenantSeed!;
  return strictRouter().get('/v1/tenant-key', (request, response) => {
    const grant = writeAuth.authorise(request, 'anchor', 'read');
    const { tenant, scopes, chains, records_from, records_until } = grant;
    // The key is for all of the tenant's chains. A writer cannot do without it, however it is limited.
    if ((chains ?? records_from ?? records_until) !== undefined && !scopes.includes('anchor')) {
      const detail = "the tenant's key is for all of its chains and times, and the token may read only some";
      throw new Denial(grant, 403, 'outside-limits', detail);
    }
    response.json({ tenant, key: formatTenantKey(createHmac('sha256', seed).update(tenant).digest()) });
  });
}
