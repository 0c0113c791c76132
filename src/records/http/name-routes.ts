import type { Router } from 'express';
import type { Scope } from '../../log/auth/grant.js';
import type { WriteAuth } from '../../log/auth/write-auth.js';
import { strictRouter } from '../../service/http/app.js';
import { queryNumber } from '../../service/http/request.js';
import type { AnchoredNames } from '../anchored-names.js';
import { listNamedChains } from '../chain-list.js';
import type { Host } from '../host.js';

export const NAMES_PATH = '/v1/chain-names';
export const NAMES_SCOPES: [Scope, ...Scope[]] = ['anchor', 'append', 'read', 'proof', 'admin'];

/**
 * The route that lists chain names. It adds no event, because it is called while a bundle is made, and an event would
 * grow `_events` past what was exported.
 */
export function nameRoutes(host: Host, auth: WriteAuth, anchoredNames: AnchoredNames): Router {
  return strictRouter().get(NAMES_PATH, async (request, response) => {
    const grant = auth.authorise(request, ...NAMES_SCOPES);
    response.json(await listNamedChains(host, anchoredNames, grant, queryNumber(request, 'cursor') ?? 0));
  });
}
