import { counted } from '../../../proofs/counted.js';
import { wrongCall } from '../../../proofs/errors.js';
import { formatTime } from '../../../proofs/time.js';
import { Connection } from '../../client/connection.js';
import { confirmToken, createToken, listTokens, revokeToken, type TokenInfo } from '../../client/tokens.js';
import { print, printJson, printStderr } from '../../terminal/output.js';
import { tableLines } from '../../terminal/table.js';
import type { ClientFlags } from '../options.js';
import { connectionOptions, optionalPolicy } from '../settings.js';

interface TokenFlags extends ClientFlags {
  scopes: string[];
  expires?: number;
  chains?: string[];
  recordsFrom?: number;
  recordsUntil?: number;
  forPurpose?: string;
  json?: boolean;
}

export async function create(options: TokenFlags): Promise<void> {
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
  printStderr(`Made token ${created.id} for the tenant ${options.tenant}.`);
  print(created.token);
}

export async function list(options: TokenFlags): Promise<void> {
  const tokens = await listTokens(await connect(options));
  if (options.json) printJson(tokens);
  else print(...tableLines([['ID', 'TENANT', 'SCOPES', 'EXPIRES', 'REVOKED', 'LIMITS'], ...tokens.map(tokenRow)]));
}

export async function revoke(id: string, options: TokenFlags): Promise<void> {
  requireTokenId(id);
  await revokeToken(await connect(options), id);
  print(`Revoked token ${id}.`);
}

export async function confirm(ids: string[], options: TokenFlags & { all?: boolean }): Promise<void> {
  if (ids.length > 0 === Boolean(options.all)) throw wrongCall('give either the IDs of tokens or --all');
  ids.forEach(requireTokenId);
  const connection = await connect(options);
  const tokens = await listTokens(connection);
  for (const id of ids) {
    const token = tokens.find((one) => one.id === id);
    if (!token) throw wrongCall(`there is no token ${id}`);
    if (token.revoked_at) throw wrongCall(`the token ${id} is revoked, and that is for good`);
  }
  const waiting = tokens.filter((one) => !one.confirmed && !one.revoked_at && (options.all || ids.includes(one.id)));
  for (const { id } of waiting) await confirmToken(connection, id);
  print(`Confirmed ${counted(waiting.length, 'token')}.`);
}

function requireTokenId(id: string): void {
  // The message does not quote the argument, because the user may have given the token itself by mistake.
  if (!/^[0-9a-f]{16}$/.test(id)) throw wrongCall('a token\'s ID is 16 hex digits, as "token list" shows it');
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
  confirmed,
  chains,
  records_from,
  records_until,
  purpose,
}: TokenInfo): string[] {
  const limits = Object.entries({ chains, from: records_from, until: records_until, purpose }).filter(
    ([, value]) => value,
  );
  const described = limits.map(([name, value]) => `${name} ${JSON.stringify(value)}`).join(', ');
  const revoked = revoked_at ?? (confirmed === false ? 'perhaps (unconfirmed)' : 'no');
  return [id, tenant, scopes.join(','), expires_at ?? 'never', revoked, described].map(String);
}
