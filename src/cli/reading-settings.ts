import { parseUtf8 } from '../../proofs/encoding.js';
import { messageOf } from '../../proofs/errors.js';
import { MAX_DESCRIPTION_BYTES, parseDescription } from '../../proofs/formats/description.js';
import type { ReadingOptions } from '../../proofs/options.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { Connection } from '../client/connection.js';
import { fetchTenantKey } from '../client/tenant-key.js';
import { readSmallFile, withPathInErrors } from '../files/files.js';
import { readTokenFile } from '../files/token-file.js';
import { printStderr } from '../terminal/output.js';
import type { ClientFlags, ReadingFlags } from './options.js';
import { connectionOptions } from './settings.js';

/** The descriptions, and the tenant key if the user gave one. */
export async function givenReadingSettings({ format = [], tenantKeyFile }: ReadingFlags): Promise<ReadingOptions> {
  const texts = format.map(async (path) => {
    const text = parseUtf8(await readSmallFile(path, MAX_DESCRIPTION_BYTES), path);
    withPathInErrors(path, () => parseDescription(text));
    return text;
  });
  const tenantKey = tenantKeyFile ? await readTokenFile(tenantKeyFile, 'tenant key') : process.env.ANCHORLOG_TENANT_KEY;
  return { format: await Promise.all(texts), tenantKey: tenantKey?.trim() || undefined };
}

/** The same for a command that needs no token. If it has one, and neither a key nor a bundle, it asks the log for the key. */
export async function readingSettings(
  options: ReadingFlags & ClientFlags & { timeout?: number; bundle?: string },
  policy: Policy | undefined,
): Promise<ReadingOptions> {
  const given = await givenReadingSettings(options);
  if (given.tenantKey || options.bundle !== undefined || !(options.tokenFile ?? process.env.ANCHORLOG_TOKEN?.trim()))
    return given;
  const http = { timeoutMs: (options.timeout ?? 10) * 1000, retries: 1, isTimeoutTotal: true };
  const tenantKey = (): Promise<string | undefined> =>
    connectionOptions(options, policy)
      .then((connection) => fetchTenantKey(new Connection({ ...connection, ...http })))
      .catch(
        (error: unknown) =>
          void printStderr(`The log was asked for the tenant key, and gave none: ${messageOf(error)}.`),
      );
  return { ...given, tenantKey };
}
