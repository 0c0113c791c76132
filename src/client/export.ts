import { chainTag } from '../../proofs/anchor/names.js';
import { toHex } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { isJsonObject } from '../../proofs/json/strict.js';
import type { ByteStream } from '../../proofs/profiles/profile.js';
import { tokensByPrefix, type ReadTokens } from '../../proofs/read-tokens.js';
import { parseCheckpoint } from '../../proofs/tlog/checkpoint.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { prefixUrl } from '../../proofs/url.js';
import { gatherBundle } from './bundle.js';
import { listChains } from './chain-names.js';
import type { ConnectionOptions } from './connection.js';
import { httpSources, type Source, type SourceFinder } from './sources.js';

export const BUNDLE_FILE = 'bundle.cbor';

const CATCH_UP_TRIES = 20;
const CATCH_UP_PAUSE_MS = 100;

/** Saves one file. Its name is safe on any file system. */
export type ExportWriter = (name: string, bytes: ByteStream) => Promise<void>;

/** The part of `RecordsClient` that an export needs. */
interface HostedReader {
  chains(): AsyncGenerator<{ chain: string }>;
  read(chain: string, range: { to: number }): ByteStream;
}

export interface Exported {
  tenant: string;
  chains: { chain: string; file: string; records: number }[];
  /** The last whole second before the bundle was made, in Unix seconds. The export is whole as of then. */
  time: number;
  /** How many of the tenant's chains are anchored from outside, or beyond the token's limits. */
  notExported: number;
}

/** Two names may differ only in case, or hold what no file name can, so any but the plainest gets part of its tag. */
function fileNameOf(chain: string, tag: string): string {
  const isPlain = /^[a-z0-9_][a-z0-9_.-]{0,99}$/.test(chain) && !/^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/.test(chain);
  return `${isPlain ? chain : `${chain.replace(/[^\w]+/g, '_').slice(0, 60)}~${tag.slice(32)}`}.jsonl`;
}

function sizeIn(response: unknown): number {
  try {
    return parseCheckpoint(isJsonObject(response) ? String(response.checkpoint) : '').size;
  } catch {
    return 0;
  }
}

/**
 * While chains grow, one mirror may be ahead of the quorum, and would name an anchor that the file can neither lack
 * nor have covered. So the log is asked last, until its checkpoint, which has the quorum, has caught up.
 */
function logLast(findSource: SourceFinder): SourceFinder {
  const asked = new Map<string, Promise<number>[]>();
  return (origin, witness) => {
    const source = findSource(origin, witness);
    if (!source) return undefined;
    const status: Source['status'] = async (tag, question) => {
      const key = toHex(tag);
      if (witness) {
        const answer = source.status(tag, question);
        asked.set(key, [...(asked.get(key) ?? []), answer.then(sizeIn, () => 0)]);
        return answer;
      }
      // All servers are asked in one go, so by the next turn the witnesses have been.
      await Promise.resolve();
      const ahead = Math.max(0, ...(await Promise.all(asked.get(key) ?? [])));
      asked.delete(key);
      for (let tries = 1; ; tries++) {
        const answer = await source.status(tag, question);
        if (sizeIn(answer) >= ahead || tries === CATCH_UP_TRIES) return answer;
        await new Promise((resolve) => setTimeout(resolve, CATCH_UP_PAUSE_MS));
      }
    };
    return { ...source, status };
  };
}

/** The bundle is made first, since reading the chains adds to the tenant's events. */
export async function exportTenant(
  client: HostedReader,
  tenant: string,
  options: ConnectionOptions & { policy: Policy; nonce?: string; readTokens?: ReadTokens },
  write: ExportWriter,
): Promise<Exported> {
  const { policy, nonce, url } = options;
  // A token that may not read is refused before anything is gathered or written.
  await client.chains().next();
  // Witnesses date anchors to the second, and more may be anchored in that of the bundle. So the export is whole only as
  // of the second before, and this pause makes that one hold all that was anchored before the call.
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const readTokens = {
    ...Object.fromEntries(tokensByPrefix(options.readTokens)),
    [prefixUrl(url).href]: options.token,
  };
  const findSource = logLast(httpSources(policy, { ...options, log: url, readTokens }));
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
  for await (const { chain } of client.chains()) {
    const tag = toHex(chainTag(tenant, chain));
    const records = lengths.get(tag);
    if (!records) continue;
    chains.push({ chain, file: fileNameOf(chain, tag), records });
    await write(fileNameOf(chain, tag), client.read(chain, { to: records }));
  }
  await write(BUNDLE_FILE, [file]);
  return { tenant, chains, time: time - 1, notExported: lengths.size - chains.length };
}
