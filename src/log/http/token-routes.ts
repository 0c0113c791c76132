import type { Request, Router } from 'express';
import type { Logger } from 'pino';
import { strictRouter } from '../../service/http/app.js';
import { notFound } from '../../service/http/problem.js';
import { readJsonBody } from '../../service/http/request.js';
import { Denial, requireScope } from '../auth/access.js';
import type { Caller } from '../auth/grant.js';
import type { Tokens } from '../auth/tokens.js';
import { parseTokenRequest } from './bodies.js';

const MAX_TOKEN_BODY_BYTES = 64 * 1024;

export function tokenRoutes(tokens: Tokens, logger: Logger): Router {
  const router = strictRouter();

  /** With the tenant whose tokens the caller manages; none for the operator, who manages all. */
  function manager(request: Request): { caller: Caller; tenant?: string } {
    const caller = tokens.authenticate(request.headers.authorization);
    return caller === 'operator' ? { caller } : { caller, tenant: requireScope(caller, 'admin').tenant };
  }

  router.get('/v1/token', (request, response) => {
    const caller = tokens.authenticate(request.headers.authorization);
    response.json(caller === 'operator' ? { id: 'operator', tenant: null, scopes: ['operator'] } : caller);
  });

  router.post('/v1/tokens', async (request, response) => {
    manager(request);
    const wanted = parseTokenRequest(await readJsonBody(request, MAX_TOKEN_BODY_BYTES));
    // Asked again, since the token may have been revoked while the body came.
    await tokens.refresh();
    const { caller, tenant } = manager(request);
    if (caller !== 'operator' && wanted.tenant !== tenant) {
      throw new Denial(caller, 403, 'other-tenant', `this token manages only the tenant "${tenant}"`);
    }
    const created = await tokens.create(wanted, caller);
    logger.info({ id: created.id, tenant: created.tenant, scopes: created.scopes }, 'token created');
    response.json(created);
  });

  router.get('/v1/tokens', (request, response) => {
    response.json(tokens.list(manager(request).tenant));
  });

  router.delete('/v1/tokens/:id', async (request, response) => {
    const { id } = request.params;
    const { caller, tenant } = manager(request);
    if (!(await tokens.revoke(id, tenant, caller))) throw notFound('there is no token with that ID');
    logger.info({ id }, 'token revoked');
    response.status(204).end();
  });

  return router;
}
