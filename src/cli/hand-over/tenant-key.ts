import { Client } from '../../client/client.js';
import { print } from '../../terminal/output.js';
import type { ClientFlags } from '../options.js';
import { connectionOptions, optionalPolicy } from '../settings.js';

export async function showTenantKey(options: ClientFlags): Promise<void> {
  print(await new Client(await connectionOptions(options, await optionalPolicy(options))).tenantKey());
}
