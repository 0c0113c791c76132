import type { Command } from 'commander';
import type { Policy } from '../../proofs/tlog/policy.js';
import { RecordsClient } from '../client/records.js';
import { connectionOptions, flags, optionalPolicy, type ClientFlags } from './options.js';

export type HostedFlags = ClientFlags;

export function addHostedOptions(command: Command): Command {
  return command
    .addOption(flags.log())
    .addOption(flags.tokenFile())
    .addOption(flags.purpose())
    .addOption(flags.tenant("refuse a token that is not this tenant's"))
    .addOption(flags.policy())
    .addOption(flags.origin());
}

/** The token's tenant is checked before anything else is asked. */
export async function recordsClient(options: HostedFlags): Promise<{ client: RecordsClient; policy?: Policy }> {
  const policy = await optionalPolicy(options);
  const { readTokens } = options;
  return { client: new RecordsClient({ ...(await connectionOptions(options, policy)), policy, readTokens }), policy };
}
