import { chainTag, TENANT_TAG_BYTES, tenantTag } from '../../proofs/anchor/names.js';
import type { Grant } from '../log/auth/grant.js';
import { hexOf } from '../store/keys.js';
import type { AnchorRow } from '../tree/anchor-index.js';
import type { Tree } from '../tree/tree.js';
import type { AnchoredNames } from './anchored-names.js';
import type { Host } from './host.js';
import type { ChainRow } from './storage/rows.js';

const CHAINS_PER_PAGE = 1000;

export interface ListedChain {
  /** In hex. */
  tag: string;
  name: string | null;
  profile: string;
  length: number;
}

export interface ChainList {
  chains: ListedChain[];
  /** The cursor of the next page, which is never empty. Null at the end. */
  next: number | null;
}

/** One page of the token's published chains, hosted or not, in roster order. @param cursor how many to pass over. */
export async function listNamedChains(
  host: Host,
  anchored: AnchoredNames,
  grant: Grant,
  cursor: number,
): Promise<ChainList> {
  const { tree, publication } = host.log;
  const size = publication.current?.size ?? 0;
  if (grant.chains) return { chains: (await chainsOfToken(tree, grant, size)).slice(cursor), next: null };

  const tenant = tenantTag(grant.tenant);
  const tags = await tree.rosters.tags(tenant, cursor, size, CHAINS_PER_PAGE);
  const rows = await tree.anchors.latestOfKnown(tags, size);
  const hosted = await hostedNames(host, grant.tenant, tags);
  const outside = rows.filter((_, slot) => hosted[slot] === undefined);
  const stored = new Map((await anchored.read(outside)).map((name, slot) => [outside[slot], name]));

  const end = cursor + tags.length;
  const total = (await tree.rosters.latest(tenant, size))?.chains ?? 0;
  return {
    chains: rows.map((row, slot) => listed(row, hosted[slot] ?? stored.get(row) ?? null)),
    next: end < total ? end : null,
  };
}

function listed({ anchor: { tag, profile, length } }: AnchorRow, name: string | null): ListedChain {
  return { tag: hexOf(tag), name, profile, length };
}

/** A limited token names its chains, and they fit on one page, so there is no need to walk the tenant's roster. */
async function chainsOfToken({ anchors }: Tree, { tenant, chains }: Grant, size: number): Promise<ListedChain[]> {
  const found: { firstIndex: number; chain: ListedChain }[] = [];
  for (const name of new Set(chains)) {
    const tag = chainTag(tenant, name);
    const [latest, [first]] = await Promise.all([anchors.latest(tag, size), anchors.linkedHistory(tag, 0, size, 1)]);
    if (latest && first) found.push({ firstIndex: first.index, chain: listed(latest, name) });
  }
  return found.sort((a, b) => a.firstIndex - b.firstIndex).map(({ chain }) => chain);
}

/** Undefined for a chain that is not hosted, and null for one whose row cannot be decrypted. */
async function hostedNames(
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
