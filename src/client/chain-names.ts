import { chainTagger, isChainName, isProfileName, tenantTag } from '../../proofs/anchor/names.js';
import { isCount, toHex } from '../../proofs/encoding.js';
import { isJsonObject } from '../../proofs/json/strict.js';
import { Connection, type ConnectionOptions } from './connection.js';
import type { HttpOptions } from './http.js';

/** The most chains that an audit reads. Without a bound, a log could send pages for ever. */
const MAX_CHAINS = 2 ** 20;

export interface ListedChain {
  /** In hex. */
  tag: string;
  /** Null if the log does not know the name, or gave one that does not hash to the tag. */
  name: string | null;
  profile: string;
  length: number;
}

/**
 * Lists the published chains of the token's tenant, in roster order. Each name is checked against its tag. Everything
 * else is taken on the log's word, including that the list is complete.
 * @throws `unreachable`, `bad-answer`, or `HttpError`.
 */
export async function* listChains(options: ConnectionOptions & HttpOptions): AsyncGenerator<ListedChain> {
  yield* listChainsOver(new Connection(options));
}

/** Like `listChains`, over an existing connection. */
export async function* listChainsOver(connection: Connection): AsyncGenerator<ListedChain> {
  const { endpoint } = connection;
  const tenant = await connection.tenant();
  const tagOf = chainTagger(tenant);
  const tagPattern = new RegExp(`^${toHex(tenantTag(tenant))}[0-9a-f]{32}$`);

  for (let cursor = 0; ;) {
    const page = await connection.json('v1/chain-names', { query: { cursor } });
    if (!isJsonObject(page) || !Array.isArray(page.chains)) throw endpoint.badAnswer('sent no list of chains');
    for (const chain of page.chains) {
      const { tag, name, profile, length } = isJsonObject(chain) ? chain : ({} as Record<string, unknown>);
      if (typeof tag !== 'string' || !tagPattern.test(tag) || !isProfileName(profile) || !isCount(length))
        throw endpoint.badAnswer(`listed something that is not a chain of the tenant "${tenant}"`);
      if (++cursor > MAX_CHAINS) throw endpoint.badAnswer(`listed more than ${MAX_CHAINS} chains`);
      yield { tag, name: isChainName(name) && toHex(tagOf(name)) === tag ? name : null, profile, length };
    }
    if (page.next === null) return;
    if (page.next !== cursor || page.chains.length === 0)
      throw endpoint.badAnswer('sent a page of chains that does not lead to the next');
  }
}
