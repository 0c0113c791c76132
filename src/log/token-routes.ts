import type { Request, Router } from 'express';
import type { Logger } from 'pino';
import { strictRouter } from '../service/app.js';
import { notFound, Problem } from '../service/problem.js';
import { readJsonBody } from '../service/request.js';
import { parseTokenRequest } from './bodies.js';
import { requireScope, type Tokens } from './tokens.js';

const MAX_TOKEN_BODY_BYTES = 64 * 1024;

export function tokenRoutes(tokens: Tokens, logger: Logger): Router {
  const router = strictRouter();

  /** The tenant whose tokens the caller manages; undefined for the operator, who manages all. */
  function managedTenant(request: Request): string | undefined {
    const caller = tokens.authenticate(request.headers.authorization);
    return caller === 'operator' ? undefined : requireScope(caller, 'admin').tenant;
  }

  router.get('/v1/token', (request, response) => {
    const caller = tokens.authenticate(request.headers.authorization);
    response.json(caller === 'operator' ? { id: 'operator', tenant: null, scopes: ['operator'] } : caller);
  });

  router.post('/v1/tokens', async (request, response) => {
    managedTenant(request);
    const wanted = parseTokenRequest(await readJsonBody(request, MAX_TOKEN_BODY_BYTES));
    // Asked again, since the token may have been revoked while the body came.
    const tenant = managedTenant(request);
    if (tenant !== undefined && wanted.tenant !== tenant) {
      throw new Problem(403, 'other-tenant', `this token manages only the tenant "${tenant}"`);
    }
    const created = await tokens.create(wanted);
    logger.info({ id: created.id, tenant: created.tenant, scopes: created.scopes }, 'token created');
    response.json(created);
  });

  router.get('/v1/tokens', (request, response) => {
    response.json(tokens.list(managedTenant(request)));
  });

  router.delete('/v1/tokens/:id', async (request, response) => {
    const { id } = request.params;
    if (!(await tokens.revoke(id, managedTenant(request)))) throw notFound('there is no token with that ID');
    logger.info({ id }, 'token revoked');
    response.status(204).end();
  });

  return router;
}
