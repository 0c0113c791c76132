import { chainTag, TENANT_TAG_BYTES, tenantTag } from '../../proofs/anchor/names.js';
import { generationName, parseGeneration } from '../../proofs/anchor/series.js';
import { parseScheme } from '../../proofs/private/scheme.js';
import type { Grant } from '../log/auth/grant.js';
import { hexOf } from '../store/keys.js';
import type { AnchorRow } from '../tree/anchor-index.js';
import type { Tree } from '../tree/tree.js';
import type { AnchoredNames } from './anchored-names.js';
import type { Host } from './host.js';
import type { ChainRow } from './storage/rows.js';

const CHAINS_PER_PAGE = 1000;

export interface ListedChain {
  /** The chain's tag, in hex. */
  tag: string;
  name: string | null;
  profile: string;
  length: number;
}

export interface ChainList {
  chains: ListedChain[];
  /** The cursor of the next page, or null on the last one. A cursor never leads to an empty page. */
  next: number | null;
}

/**
 * Returns one page of the published chains that the token may see, hosted or not, in roster order.
 * @param cursor how many chains to skip.
 */
export async function listNamedChains(
  host: Host,
  anchoredNames: AnchoredNames,
  grant: Grant,
  cursor: number,
): Promise<ChainList> {
  const { tree, publication } = host.log;
  const size = publication.current?.size ?? 0;
  if (grant.chains) return { chains: (await listTokenChains(tree, grant, size)).slice(cursor), next: null };

  const tenant = tenantTag(grant.tenant);
  const tags = await tree.rosters.tags(tenant, cursor, size, CHAINS_PER_PAGE);
  const rows = await tree.anchors.latestOfKnown(tags, size);
  const hosted = await readHostedNames(host, grant.tenant, tags);
  const notHosted = rows.filter((_, slot) => hosted[slot] === undefined);
  const stored = new Map((await anchoredNames.read(notHosted)).map((name, slot) => [notHosted[slot], name]));

  const end = cursor + tags.length;
  const total = (await tree.rosters.latest(tenant, size))?.chains ?? 0;
  return {
    chains: rows.map((row, slot) => toListedChain(row, hosted[slot] ?? stored.get(row) ?? null)),
    next: end < total ? end : null,
  };
}

function toListedChain({ anchor: { tag, profile, length } }: AnchorRow, name: string | null): ListedChain {
  return { tag: hexOf(tag), name, profile: parseScheme(profile).profile, length };
}

/**
 * Lists the chains of a token that is limited to named chains, with the later generations that it may anchor. They go
 * on one page, so the roster is not read.
 */
async function listTokenChains(
  { anchors }: Tree,
  { tenant, chains, scopes }: Grant,
  size: number,
): Promise<ListedChain[]> {
  const found: { firstIndex: number; chain: ListedChain }[] = [];
  // A set's iterator also visits what is added on the way.
  const names = new Set(chains);
  for (const name of names) {
    const tag = chainTag(tenant, name);
    const [latest, [first]] = await Promise.all([anchors.latest(tag, size), anchors.history(tag, 0, size, 1)]);
    if (!latest || !first) continue;
    found.push({ firstIndex: first.index, chain: toListedChain(latest, name) });
    const { series, number = 1 } = parseGeneration(name);
    if (scopes.includes('anchor') && chains!.includes(series)) names.add(generationName(series, number + 1));
  }
  return found.sort((a, b) => a.firstIndex - b.firstIndex).map(({ chain }) => chain);
}

/** Returns the name for each tag: undefined if the chain is not hosted, and null if its row cannot be decrypted. */
async function readHostedNames(
  host: Host,
  tenantName: string,
  tags: readonly Uint8Array[],
): Promise<(string | null | undefined)[]> {
  const tenant = await host.tenant(tenantName);
  if (!tenant) return [];
  const keys = tags.map((tag) => tenant.layout.chain(tag.subarray(TENANT_TAG_BYTES)));
  return (await host.store.getMany(keys)).map((sealed, slot) => {
    if (!sealed) return undefined;
    const row = tenant.vault.open(sealed, keys[slot]!);
    return row ? (JSON.parse(row.toString()) as ChainRow).name : null;
  });
}
