import { InvalidArgumentError, Option } from 'commander';
import { isCount } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import type { ReadTokens } from '../../proofs/read-tokens.js';
import { chooseOrigin, type Policy } from '../../proofs/tlog/policy.js';
import type { ConnectionOptions } from '../client/connection.js';
import { logUrlIn } from '../client/sources.js';
import { readSmallFile } from '../service/files.js';
import { readPolicy } from '../service/policy-file.js';

const MAX_TOKEN_FILE_BYTES = 4096;

/** What the client commands share. */
export interface ClientFlags {
  log?: string;
  tokenFile?: string;
  tenant?: string;
  policy?: string;
  origin?: string;
  readTokens?: ReadTokens;
  purpose?: string;
}

export const flags = {
  log: () => new Option('--log <url>', "the log's URL (default: the one in the policy)").env('ANCHORLOG_URL'),
  tokenFile: () => new Option('--token-file <file>', 'a file that holds the token (default: env ANCHORLOG_TOKEN)'),
  tenant: (help: string) => new Option('--tenant <tenant>', help).env('ANCHORLOG_TENANT'),
  policy: () => new Option('--policy <file>', 'the log and the witnesses to trust').env('ANCHORLOG_POLICY'),
  origin: () => new Option('--origin <origin>', 'which log, if the policy lists several'),
  purpose: () =>
    new Option('--purpose <purpose>', 'why; a token that is for one purpose needs it').env('ANCHORLOG_PURPOSE'),
  json: () => new Option('--json', 'print JSON'),
};

export function wrongCall(message: string): AnchorlogError {
  return new AnchorlogError('bad-argument', message);
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text.trim()) ? Number(text) : NaN;
    if (isCount(value) && value >= least && value <= most) return value;
    const range = most === Number.MAX_SAFE_INTEGER ? `from ${least} up` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Expected a whole number ${range}.`);
  };
}

/** With `--origin`, the policy's other logs are left out, so that their signatures count for nothing. */
export async function optionalPolicy({ policy: path, origin }: ClientFlags): Promise<Policy | undefined> {
  if (!path) return undefined;
  const policy = await readPolicy(path);
  if (origin === undefined) return policy;
  const chosen = chooseOrigin(policy, origin);
  return { ...policy, logs: policy.logs.filter(({ key }) => key.name === chosen) };
}

export async function requiredPolicy({ policy }: ClientFlags): Promise<Policy> {
  if (!policy) throw wrongCall('a policy is needed: give --policy or set ANCHORLOG_POLICY');
  return readPolicy(policy);
}

export function logUrl({ log, origin }: ClientFlags, policy: Policy | undefined): string {
  const url = log || (policy && logUrlIn(policy, chooseOrigin(policy, origin)));
  if (!url) throw wrongCall("the log's URL is needed: give --log or set ANCHORLOG_URL");
  return url;
}

export async function readTokenFile(path: string): Promise<string> {
  // `trim` takes a byte order mark too.
  const token = (await readSmallFile(path, MAX_TOKEN_FILE_BYTES)).toString().trim();
  if (token.includes('\0')) throw wrongCall(`${path} is UTF-16 or not text; save it as UTF-8`);
  if (!/^\S+$/.test(token)) throw wrongCall(`${path} must hold one token and nothing else`);
  return token;
}

export async function connectionOptions(options: ClientFlags, policy: Policy | undefined): Promise<ConnectionOptions> {
  const url = logUrl(options, policy);
  const token = options.tokenFile ? await readTokenFile(options.tokenFile) : process.env.ANCHORLOG_TOKEN?.trim();
  if (!token) throw wrongCall('a token is needed: give --token-file or set ANCHORLOG_TOKEN');
  return { url, token, tenant: options.tenant || undefined, purpose: options.purpose || undefined };
}
