// Describes the routes of `token-routes.ts`.

import { z } from 'zod';
import { json, ok, withFieldDescriptions, withTag } from '../../service/openapi/operation.js';
import { STORE_REFUSALS, TOKEN_REFUSALS, type Refusal } from '../../service/openapi/problems.js';
import { hex, time } from '../../service/openapi/values.js';
import type { Grant } from '../auth/grant.js';
import { tokenSchema } from './bodies.js';
import { chainName, tenantName } from './fields.js';

const tokenRequest = withFieldDescriptions(tokenSchema, {
  scopes: 'No scope implies another. A token with `admin` takes no limits.',
  expires_at: 'By default, never.',
  chains: 'Limits the token to these chains. For anchors, `app.log` also covers `app.log#2` and so on.',
  records_from: 'Limits it to records of this time or later. Not with `append`.',
  records_until: 'Limits it to records before this time. Not with `append`.',
  purpose: 'Limits it to requests that state this `purpose`.',
}).meta({ id: 'TokenRequest' });

const grant = z
  .strictObject({
    id: hex(8),
    tenant: tenantName,
    scopes: tokenSchema.shape.scopes,
    created_at: time,
    expires_at: time.nullable(),
    revoked_at: time.nullable(),
    confirmed: z.boolean().describe('False from a restore, a recovery or a copy until the token is confirmed.'),
    chains: z.array(chainName).optional(),
    records_from: time.optional(),
    records_until: time.optional(),
    purpose: z.string().optional(),
  })
  .meta({ id: 'Grant', description: 'What a token allows.' }) satisfies z.ZodType<Grant>;

const newToken = grant
  .extend({ token: z.string().regex(/^alog1_[A-Za-z0-9_-]{43}$/) })
  .meta({ id: 'NewToken', description: 'A grant with its secret, which is never shown again.' });

const operatorGrant = z
  .strictObject({ id: z.literal('operator'), tenant: z.null(), scopes: z.array(z.literal('operator')) })
  .meta({ id: 'OperatorGrant' });

const security: Record<string, string[]>[] = [{ operatorToken: [] }, { tenantToken: ['admin'] }];
const adminRefusals: Refusal[] = [...TOKEN_REFUSALS, '403 missing-scope', ...STORE_REFUSALS];

export const tokenOperations = withTag('Tokens', [
  {
    route: 'GET /v1/token',
    id: 'getOwnToken',
    summary: "Show what the caller's token allows",
    security: [{ operatorToken: [] }, { tenantToken: [] }],
    answers: ok('Its grant.', json(z.union([grant, operatorGrant]))),
    refusals: [...TOKEN_REFUSALS, ...STORE_REFUSALS],
  },
  {
    route: 'POST /v1/tokens',
    id: 'createToken',
    summary: 'Make a token',
    description: 'Each request makes a new one. An admin makes them only for its own tenant.',
    security,
    body: json(tokenRequest),
    answers: ok('It works at once.', json(newToken)),
    refusals: [
      ...adminRefusals,
      '400 bad-request',
      '403 other-tenant',
      '413 too-large',
      '422 expired',
      '422 too-many-tokens',
      '422 bad-limits',
    ],
  },
  {
    route: 'GET /v1/tokens',
    id: 'listTokens',
    summary: 'List tokens',
    security,
    answers: ok("Oldest first, revoked ones too. An admin sees only its tenant's.", json(z.array(grant))),
    refusals: adminRefusals,
  },
  {
    route: 'POST /v1/tokens/{id}/confirm',
    id: 'confirmToken',
    summary: 'Confirm a token from a backup or a copy',
    security,
    path: { id: hex(8).describe("The token's ID.") },
    answers: { 204: { description: 'It works again, unless it is revoked or has expired.' } },
    refusals: [...adminRefusals, '400 bad-request', '404 not-found'],
  },
  {
    route: 'DELETE /v1/tokens/{id}',
    id: 'revokeToken',
    summary: 'Revoke a token',
    security,
    path: { id: hex(8).describe("The token's ID.") },
    answers: { 204: { description: 'It has stopped working, now or earlier.' } },
    refusals: [...adminRefusals, '400 bad-request', '404 not-found'],
  },
]);
