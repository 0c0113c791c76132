import type { Command } from 'commander';
import { formatTime } from '../../../proofs/time.js';
import { Connection } from '../../client/connection.js';
import { createToken, listTokens, revokeToken, type TokenInfo } from '../../client/tokens.js';
import { withExample } from '../../service/command.js';
import { print, printJson, remark } from '../../service/terminal.js';
import { connectionOptions, flags, optionalPolicy, wrongCall, type ClientFlags } from '../options.js';
import { tableLines } from '../table.js';
import { parseTime } from '../time.js';

interface TokenFlags extends ClientFlags {
  scopes: string[];
  expires?: number;
  chains?: string[];
  recordsFrom?: number;
  recordsUntil?: number;
  forPurpose?: string;
  json?: boolean;
}

const AS_OPERATOR = '--log http://127.0.0.1:7300 --token-file log/operator.token';
const CREATE_EXAMPLE = `anchorlog token create --tenant acme --scopes anchor ${AS_OPERATOR}`;

export function addTokenCommands(program: Command): void {
  const token = withExample(program.command('token'), CREATE_EXAMPLE).description(
    'manage tokens, with the operator\'s token or one with the scope "admin"',
  );
  const subcommand = (name: string, example: string): Command =>
    withExample(token.command(name), example)
      .addOption(flags.log())
      .addOption(flags.tokenFile())
      .addOption(flags.policy())
      .addOption(flags.origin());

  subcommand('create', CREATE_EXAMPLE)
    .description('make a token and print it; it cannot be shown again')
    .addOption(flags.tenant('the tenant that it belongs to'))
    .requiredOption(
      '--scopes <scopes...>',
      'what it may do: anchor, publish, append, read, proof, content, redact, admin',
    )
    .option('--expires <time>', 'when it stops working (default: never)', parseTime)
    .option('--chains <chains...>', 'only these chains')
    .option('--records-from <time>', 'only records that claim this time or a later one', parseTime)
    .option('--records-until <time>', 'only records that claim a time before this', parseTime)
    .option('--for-purpose <purpose>', 'only requests that state this --purpose')
    .addOption(flags.json())
    .action(async (options: TokenFlags) => {
      if (!options.tenant) throw wrongCall('a token belongs to a tenant: give --tenant');
      const created = await createToken(await connect(options), {
        tenant: options.tenant,
        scopes: options.scopes.flatMap((list) => list.split(/[,\s]+/)).filter(Boolean),
        expires_at: optionalTime(options.expires),
        chains: options.chains,
        records_from: optionalTime(options.recordsFrom),
        records_until: optionalTime(options.recordsUntil),
        purpose: options.forPurpose,
      });
      if (options.json) return printJson(created);
      remark(`Made token ${created.id} for the tenant ${options.tenant}.`);
      print(created.token);
    });

  subcommand('list', `anchorlog token list ${AS_OPERATOR}`)
    .description('list tokens, without their secrets')
    .addOption(flags.json())
    .action(async (options: TokenFlags) => {
      const tokens = await listTokens(await connect(options));
      if (options.json) printJson(tokens);
      else print(...tableLines([['ID', 'TENANT', 'SCOPES', 'EXPIRES', 'REVOKED', 'LIMITS'], ...tokens.map(tokenRow)]));
    });

  subcommand('revoke', `anchorlog token revoke 3f9a1c0e5b7d2a44 ${AS_OPERATOR}`)
    .description('make a token stop working at once')
    .argument('<id>', 'as "token list" shows it')
    .action(async (id: string, options: TokenFlags) => {
      // The message does not repeat it: it may be the token itself.
      if (!/^[0-9a-f]{16}$/.test(id)) throw wrongCall('a token\'s ID is 16 hex digits, as "token list" shows it');
      await revokeToken(await connect(options), id);
      print(`Revoked token ${id}.`);
    });
}

async function connect(options: ClientFlags): Promise<Connection> {
  return new Connection(await connectionOptions(options, options.log ? undefined : await optionalPolicy(options)));
}

function optionalTime(seconds: number | undefined): string | undefined {
  return seconds === undefined ? undefined : formatTime(seconds);
}

function tokenRow({
  id,
  tenant,
  scopes,
  expires_at,
  revoked_at,
  chains,
  records_from,
  records_until,
  purpose,
}: TokenInfo): string[] {
  const limits = Object.entries({ chains, from: records_from, until: records_until, purpose }).filter(
    ([, value]) => value,
  );
  const described = limits.map(([name, value]) => `${name} ${JSON.stringify(value)}`).join(', ');
  return [id, tenant, scopes.join(','), expires_at ?? 'never', revoked_at ?? 'no', described].map(String);
}
