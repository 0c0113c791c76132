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

/** The routes that create, list, confirm and revoke tokens, and the one that describes the caller's own. */
export function tokenRoutes(tokens: Tokens, logger: Logger): Router {
  const router = strictRouter();

  /**
   * Checks that the caller may manage tokens, and returns whose. `tenant` is absent for the operator, who manages all.
   */
  function requireTokenAdmin(request: Request): { caller: Caller; tenant?: string } {
    const caller = tokens.authenticate(request.headers.authorization);
    return caller === 'operator' ? { caller } : { caller, tenant: requireScope(caller, 'admin').tenant };
  }

  router.get('/v1/token', (request, response) => {
    const caller = tokens.authenticate(request.headers.authorization);
    response.json(caller === 'operator' ? { id: 'operator', tenant: null, scopes: ['operator'] } : caller);
  });

  router.post('/v1/tokens', async (request, response) => {
    requireTokenAdmin(request);
    const wanted = parseTokenRequest(await readJsonBody(request, { limit: MAX_TOKEN_BODY_BYTES }));
    // Check the caller again, since its token may have been revoked while the body arrived.
    await tokens.refresh();
    const { caller, tenant } = requireTokenAdmin(request);
    if (caller !== 'operator' && wanted.tenant !== tenant) {
      throw new Denial(caller, 403, 'other-tenant', `this token manages only the tenant "${tenant}"`);
    }
    const created = await tokens.create(wanted, caller);
    logger.info({ id: created.id, tenant: created.tenant, scopes: created.scopes }, 'token created');
    response.json(created);
  });

  router.get('/v1/tokens', (request, response) => {
    response.json(tokens.list(requireTokenAdmin(request).tenant));
  });

  router.post('/v1/tokens/:id/confirm', async (request, response) => {
    const { id } = request.params;
    const { caller, tenant } = requireTokenAdmin(request);
    if (!(await tokens.confirm(id, tenant, caller))) throw notFound('there is no token with that ID');
    logger.info({ id }, 'token confirmed');
    response.status(204).end();
  });

  router.delete('/v1/tokens/:id', async (request, response) => {
    const { id } = request.params;
    const { caller, tenant } = requireTokenAdmin(request);
    if (!(await tokens.revoke(id, tenant, caller))) throw notFound('there is no token with that ID');
    logger.info({ id }, 'token revoked');
    response.status(204).end();
  });

  return router;
}
