import type { Policy } from '../../../proofs/tlog/policy.js';
import { RecordsClient } from '../../client/records.js';
import type { ClientFlags } from '../options.js';
import { connectionOptions, optionalPolicy } from '../settings.js';

/** Makes a client for hosted records from the flags. It checks the token's tenant before it asks for anything else. */
export async function recordsClient(options: ClientFlags): Promise<{ client: RecordsClient; policy?: Policy }> {
  const policy = await optionalPolicy(options);
  const { readTokens } = options;
  return { client: new RecordsClient({ ...(await connectionOptions(options, policy)), policy, readTokens }), policy };
}
