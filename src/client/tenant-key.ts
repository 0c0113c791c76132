import { AnchorlogError } from '../../proofs/errors.js';
import { isJsonObject } from '../../proofs/json/strict.js';
import type { Connection } from './connection.js';
import { HttpError } from './http.js';

/** Fetches the key of the token's tenant, once that is known to be the expected tenant. */
export async function fetchTenantKey(connection: Connection): Promise<string> {
  await connection.tenant();
  const answer = await connection.json('v1/tenant-key').catch((cause: unknown) => {
    if (!(cause instanceof HttpError && cause.status === 404)) throw cause;
    throw new AnchorlogError('no-key', 'the log gives no tenant key, which a private chain needs: upgrade the log', {
      cause,
    });
  });
  if (isJsonObject(answer) && typeof answer.key === 'string') return answer.key;
  throw connection.endpoint.badAnswer('sent no tenant key');
}
