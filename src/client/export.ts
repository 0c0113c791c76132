import { chainTag } from '../../proofs/anchor/names.js';
import { toHex } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { isJsonObject } from '../../proofs/json/strict.js';
import type { ByteStream } from '../../proofs/profiles/profile.js';
import { tokensByPrefix, type ReadTokens } from '../../proofs/read-tokens.js';
import { parseInstant } from '../../proofs/time.js';
import { parseCheckpoint } from '../../proofs/tlog/checkpoint.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { prefixUrl } from '../../proofs/url.js';
import { gatherBundle } from './bundle.js';
import { listChains } from './chain-names.js';
import type { ConnectionOptions } from './connection.js';
import { HttpError } from './http.js';
import { httpSources, type Source, type SourceFinder } from './sources.js';

export const BUNDLE_FILE = 'bundle.cbor';

const CATCH_UP_TRIES = 20;
const CATCH_UP_PAUSE_MS = 100;

/** Saves one file of an export. The name is safe on any file system. */
export type ExportWriter = (name: string, bytes: ByteStream) => Promise<void>;

/** The part of `RecordsClient` that an export needs. */
interface HostedReader {
  chains(): AsyncGenerator<{ chain: string; first_record?: number; expired_before?: string }>;
  read(chain: string, range: { to: number }): AsyncGenerator<Uint8Array>;
}

export interface Exported {
  tenant: string;
  /** The chains that have a file, and how many records are in it. One whose records have all expired has none. */
  chains: { chain: string; file: string; records: number }[];
  /** The last whole second before the bundle was made, in Unix seconds. The export is complete as of then. */
  time: number;
  /** How many of the tenant's chains were left out because they are not hosted, or are beyond the token's limits. */
  notExported: number;
  /**
   * Present if records have expired: the `since` that an audit needs, in Unix seconds. This is the log's word, and an
   * auditor must choose the period itself.
   */
  since?: number;
}

/**
 * The name of a chain's file. Chain names may differ only in case, or hold characters that a file name cannot, so all
 * but the plainest get part of the tag added.
 */
function exportFileName(chain: string, tag: string): string {
  const isPlain = /^[a-z0-9_][a-z0-9_.-]{0,99}$/.test(chain) && !/^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/.test(chain);
  return `${isPlain ? chain : `${chain.replace(/[^\w]+/g, '_').slice(0, 60)}~${tag.slice(32)}`}.jsonl`;
}

function checkpointSize(response: unknown): number {
  try {
    return parseCheckpoint(isJsonObject(response) ? String(response.checkpoint) : '').size;
  } catch {
    return 0;
  }
}

/**
 * Wraps the sources so that the log is asked for a status after the witnesses, and again until its checkpoint has
 * caught up with theirs. While chains grow, one mirror may be ahead of the quorum. Its status would name an anchor that
 * no quorum vouches for, so an audit would not pass the file with those records or without them. The log's checkpoint
 * has the quorum's cosignatures, so it covers that anchor once it has caught up.
 */
function askLogLast(findSource: SourceFinder): SourceFinder {
  const witnessSizes = new Map<string, Promise<number>[]>();
  return (origin, witness) => {
    const source = findSource(origin, witness);
    if (!source) return undefined;
    const status: Source['status'] = async (tag, question) => {
      const key = toHex(tag);
      if (witness) {
        const answer = source.status(tag, question);
        witnessSizes.set(key, [...(witnessSizes.get(key) ?? []), answer.then(checkpointSize, () => 0)]);
        return answer;
      }
      // All servers are asked in one synchronous loop, so after this await the witnesses' requests have been made.
      await Promise.resolve();
      const largestSize = Math.max(0, ...(await Promise.all(witnessSizes.get(key) ?? [])));
      witnessSizes.delete(key);
      for (let tries = 1; ; tries++) {
        const answer = await source.status(tag, question);
        if (checkpointSize(answer) >= largestSize || tries === CATCH_UP_TRIES) return answer;
        await new Promise((resolve) => setTimeout(resolve, CATCH_UP_PAUSE_MS));
      }
    };
    return { ...source, status };
  };
}

/**
 * Writes what is kept of a chain up to `to`, and returns how many records that is. Returns undefined if all expired.
 */
async function writeChain(
  client: HostedReader,
  chain: string,
  to: number,
  write: (bytes: ByteStream) => Promise<void>,
  isRetry = false,
): Promise<number | undefined> {
  const chunks = client.read(chain, { to });
  const first = await chunks.next().catch((error: unknown) => {
    if (!(error instanceof HttpError && error.status === 410)) throw error;
  });
  // It may be that only the first records expired, just as the log began to send them.
  if (!first) return isRetry ? undefined : writeChain(client, chain, to, write, true);
  let records = 0;
  async function* counting(next: IteratorResult<Uint8Array>): AsyncGenerator<Uint8Array> {
    for (; !next.done; next = await chunks.next()) {
      for (let at = -1; (at = next.value.indexOf(0x0a, at + 1)) >= 0;) records++;
      yield next.value;
    }
  }
  await write(counting(first)).finally(() => chunks.return(undefined));
  return records;
}

/** The time before which the tenant's expired records were all published, if it has any. */
async function expiredBefore(client: HostedReader): Promise<number | undefined> {
  let latest: number | undefined;
  for await (const { expired_before } of client.chains())
    if (expired_before !== undefined) latest = Math.max(latest ?? 0, parseInstant(expired_before)!.seconds);
  return latest;
}

/**
 * Exports a tenant's hosted chains, with a bundle that vouches for them. The bundle is gathered first, because reading
 * the chains adds to the tenant's events.
 */
export async function exportTenant(
  client: HostedReader,
  tenant: string,
  options: ConnectionOptions & { policy: Policy; nonce?: string; readTokens?: ReadTokens },
  write: ExportWriter,
): Promise<Exported> {
  const { policy, nonce, url } = options;
  // Make one read now, so that a token that may not read is refused before anything is gathered or written.
  await client.chains().next();
  // Witnesses date anchors to the second, and more may be anchored during the second in which the bundle is made. So
  // the export is complete only as of the second before. This pause makes that second cover everything that was
  // anchored before the call.
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const readTokens = {
    ...Object.fromEntries(tokensByPrefix(options.readTokens)),
    [prefixUrl(url).href]: options.token,
  };
  const findSource = askLogLast(httpSources(policy, { ...options, log: url, readTokens }));
  const names: string[] = [];
  for await (const { name } of listChains(options)) if (name !== null) names.push(name);
  const { file, lengths, complete, silent, split, time } = await gatherBundle({
    policy,
    nonce,
    findSource,
    tenant,
    names,
  });
  if (!complete && split === undefined) {
    const causes = Array.from(silent, ([name, cause]) => `${name}: ${cause}`).join('; ');
    throw new AnchorlogError('no-answer', `too few answered for a bundle that an audit would pass (${causes})`);
  }

  const chains: Exported['chains'] = [];
  let notExported = lengths.size;
  for await (const { chain, first_record = 1 } of client.chains()) {
    const tag = toHex(chainTag(tenant, chain));
    const [length, name] = [lengths.get(tag), exportFileName(chain, tag)];
    if (!length) continue;
    notExported--;
    if (first_record > length) continue;
    const records = await writeChain(client, chain, length, (bytes) => write(name, bytes));
    if (records !== undefined) chains.push({ chain, file: name, records });
  }
  // Ask last, since more records may have expired while the chains were read.
  const since = await expiredBefore(client);
  await write(BUNDLE_FILE, [file]);
  return { tenant, chains, time: time - 1, notExported, ...(since !== undefined && { since }) };
}
