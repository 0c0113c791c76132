import { z } from 'zod';
import { json, ok, text, withTag, type Operation } from './operation.js';
import { STORE_REFUSALS, TOKEN_REFUSALS, type Refusal } from './problems.js';

/** The security scheme of a server that is not public. */
export const READ_TOKEN_SCHEME = { readToken: "The token whose hash is this server's `read_token_sha256`." };

/** Which tokens a server asks of its readers, and the errors that this adds to each read. */
export type ReadSecurity = Pick<Operation, 'security' | 'refusals'>;
export const PUBLIC_READS: ReadSecurity = { refusals: [] };
export const PRIVATE_READS: ReadSecurity = { security: [{ readToken: [] }], refusals: TOKEN_REFUSALS };

/**
 * Describes the routes that both servers have at their root.
 * @param notReadyRefusals the errors of `/readyz` on this server, besides those of the store.
 */
export function serverOperations(guard: ReadSecurity, notReadyRefusals: Refusal[]): Operation[] {
  const okText = text(z.literal('ok\n'));
  return withTag('Server', [
    {
      route: 'GET /',
      id: 'getPage',
      summary: 'Get the web page',
      answers: ok('One self-contained file, the same from every server of this release.', { 'text/html': z.string() }),
      refusals: [],
    },
    {
      route: 'GET /healthz',
      id: 'getHealth',
      summary: 'Ask whether the process runs',
      answers: ok('It runs.', okText),
      refusals: [],
    },
    {
      route: 'GET /readyz',
      id: 'getReadiness',
      summary: 'Ask whether the server takes writes',
      answers: ok('It takes writes.', okText),
      refusals: [...notReadyRefusals, ...STORE_REFUSALS],
    },
    {
      route: 'GET /metrics',
      id: 'getMetrics',
      summary: 'Get the metrics',
      answers: ok("In Prometheus's text format.", text()),
      ...guard,
    },
    {
      route: 'GET /openapi.json',
      id: 'getDescription',
      summary: 'Get this description',
      answers: ok('An OpenAPI 3.1 document.', json(z.object({ openapi: z.string() }))),
      refusals: [],
    },
  ]);
}
