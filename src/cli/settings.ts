import { MAX_BUNDLE_BYTES } from '../../proofs/bundle/format.js';
import { quote, wrongCall } from '../../proofs/errors.js';
import type { QuestionOptions } from '../../proofs/options.js';
import type { Vocabulary } from '../../proofs/profiles/profile.js';
import { chooseOrigin, withOrigin, type Policy } from '../../proofs/tlog/policy.js';
import type { ConnectionOptions } from '../client/connection.js';
import type { HttpOptions } from '../client/http.js';
import { logUrlIn } from '../client/sources.js';
import { readSmallFile } from '../files/files.js';
import { readPolicy } from '../files/policy-file.js';
import { readTokenFile } from '../files/token-file.js';
import type { ClientFlags, QueryFlags, VerdictFlags } from './options.js';

// Turns the shared options into what the library takes, reading the files that they name.

export async function optionalPolicy(options: ClientFlags): Promise<Policy | undefined> {
  return options.policy ? requiredPolicy(options) : undefined;
}

/** Reads the policy. With `--origin`, its other logs are left out, so their signatures do not count. */
export async function requiredPolicy({ policy, origin }: ClientFlags): Promise<Policy> {
  if (!policy) throw wrongCall('a policy is needed: give --policy or set ANCHORLOG_POLICY');
  return withOrigin(await readPolicy(policy), origin);
}

export function requiredTenant({ tenant }: ClientFlags): string {
  if (!tenant) throw wrongCall('a tenant is needed: give --tenant or set ANCHORLOG_TENANT');
  return tenant;
}

export function logUrl({ log, origin }: ClientFlags, policy: Policy | undefined): string {
  const url = log || (policy && logUrlIn(policy, chooseOrigin(policy, origin)));
  if (!url) throw wrongCall("the log's URL is needed: give --log or set ANCHORLOG_URL");
  return url;
}

/** The log's URL and the token, for a command that makes authenticated requests. */
export async function connectionOptions(options: ClientFlags, policy: Policy | undefined): Promise<ConnectionOptions> {
  // Only our own log takes a token, and it names its key after its origin. So this is a typing mistake, which would
  // otherwise show only in the receipt, after the write.
  const renamed = policy?.logs.find(({ key, origin = key.name }) => origin !== key.name);
  if (renamed)
    throw wrongCall(`the origin ${quote(renamed.origin!)} is not in the policy: it lists ${renamed.key.name}`);
  const url = logUrl(options, policy);
  const token = options.tokenFile ? await readTokenFile(options.tokenFile) : process.env.ANCHORLOG_TOKEN?.trim();
  if (!token) throw wrongCall('a token is needed: give --token-file or set ANCHORLOG_TOKEN');
  return { url, token, tenant: options.tenant || undefined, purpose: options.purpose || undefined };
}

/** The HTTP options of a command that queries the log and its witnesses. */
export function httpSettings({
  log,
  timeout,
  readTokens,
}: QueryFlags): HttpOptions & { log?: string; timeoutMs: number } {
  return { log: log || undefined, timeoutMs: timeout * 1000, readTokens };
}

/** The options that affect a verdict, with the bundle and the vocabulary read from their files. */
export async function verdictSettings(options: VerdictFlags): Promise<QuestionOptions & { vocabulary?: Vocabulary }> {
  const { origin, asOf, since, nonce, allowTail, maxAge, lateAfter, trustLog } = options;
  const bundle = options.bundle === undefined ? undefined : await readSmallFile(options.bundle, MAX_BUNDLE_BYTES);
  // Import this only when needed, because zod is slow to load and most calls have no vocabulary.
  const vocabulary =
    options.vocabulary === undefined
      ? undefined
      : await (await import('../files/vocabulary-file.js')).readVocabulary(options.vocabulary);
  return { origin, asOf, since, nonce, allowTail, maxAge, lateAfter, trustLog, bundle, vocabulary };
}
