import type { Policy } from '../../../proofs/tlog/policy.js';
import { RecordsClient } from '../../client/records.js';
import type { ClientFlags } from '../options.js';
import { connectionOptions, optionalPolicy } from '../settings.js';

/** The token's tenant is checked before anything else is asked. */
export async function recordsClient(options: ClientFlags): Promise<{ client: RecordsClient; policy?: Policy }> {
  const policy = await optionalPolicy(options);
  const { readTokens } = options;
  return { client: new RecordsClient({ ...(await connectionOptions(options, policy)), policy, readTokens }), policy };
}
