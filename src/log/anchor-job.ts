import { commitToHead, encodeAnchor, NO_PREVIOUS, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { chainTagger } from '../../proofs/anchor/names.js';
import { equalBytes } from '../../proofs/encoding.js';
import { quote } from '../../proofs/errors.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { Problem } from '../service/problem.js';
import { keyed, withLength, type ChainTag, type Leaf } from '../tree/draft.js';
import type { HostedKeys } from './extension.js';
import type { Job, Reads, TreeSoFar } from './sequencer.js';

/** About what an anchor holds of memory while it waits. */
const ANCHOR_BYTES = 400;

interface Head {
  length: number;
  head: Uint8Array;
}

export interface AnchorRequest extends Head {
  chain: string;
  profile: string;
  /** The chain's latest anchor; null for none; not checked if absent. */
  after?: Head | null;
}

type Placed = HashedAnchor & { index: number };

/** One chain as a request sees it: the tree's anchors, and those that the request has added so far. */
interface Chain extends ChainTag {
  latest: Placed | undefined;
  added: Placed[];
}

/** Anchors all of the heads or none, and gives their indexes. A head that is anchored already keeps its index. */
export function anchorJob(tenant: string, requests: readonly AnchorRequest[], hosted?: HostedKeys): Job<number[]> {
  const tags = new Map<string, ChainTag>();
  const tagOf = chainTagger(tenant);
  for (const { chain } of requests) if (!tags.has(chain)) tags.set(chain, keyed(tagOf(chain)));
  const keys = hosted?.(tenant);

  return {
    tenant,
    items: requests.length,
    bytes: requests.length * ANCHOR_BYTES,
    chains: [...tags.values()],
    // One chain's key comes with the batch's reads, so that no turn waits for the store by itself.
    keys: keys && (tags.size === 1 ? [keys.any, ...Array.from(tags.values(), keys.of)] : [keys.any]),
    async turn(tree, reads) {
      if (keys && (await reads.get(keys.any))) await requireUnhosted(tags, keys.of, reads);
      const chains = new Map<string, Chain>();
      for (const [name, one] of tags)
        chains.set(name, { tag: one.tag, key: one.key, latest: tree.latestAnchor(one), added: [] });
      const leaves: Leaf[] = [];
      const result: number[] = [];
      for (const request of requests) {
        const chain = chains.get(request.chain)!;
        const { latest } = chain;
        if (latest && latest.anchor.profile !== request.profile) {
          throw conflict('profile-conflict', request, `is anchored as ${quote(latest.anchor.profile)}`);
        }
        if (latest && request.length <= latest.anchor.length) {
          result.push(await indexOfRepeat(tree, chain, request));
          continue;
        }
        const leaf = nextLeaf(chain, request);
        chain.latest = { anchor: leaf.anchor, hash: leaf.hash, index: tree.size + leaves.push(leaf) - 1 };
        chain.added.push(chain.latest);
        result.push(chain.latest.index);
      }
      return { leaves, result };
    },
  };
}

async function requireUnhosted(
  tags: Map<string, ChainTag>,
  keyOf: (chain: ChainTag) => Buffer,
  reads: Reads,
): Promise<void> {
  const rows = await reads.getMany(Array.from(tags.values(), keyOf));
  const chain = [...tags.keys()].find((_, slot) => rows[slot]);
  if (chain !== undefined) throw conflict('hosted-chain', { chain }, 'is hosted, so the log anchors it');
}

function conflict(code: string, { chain }: { chain: string }, detail: string): Problem {
  return new Problem(409, code, `the chain ${quote(chain)} ${detail}`);
}

function commitsTo({ anchor }: HashedAnchor, { length, head }: Head): boolean {
  return anchor.length === length && equalBytes(anchor.commitment, commitToHead(anchor.tag, length, head));
}

async function indexOfRepeat(tree: TreeSoFar, chain: Chain, request: AnchorRequest): Promise<number> {
  const { length } = request;
  const existing = withLength(chain.added, length) ?? (await tree.anchorAt(chain, length));
  if (!existing) {
    throw conflict('stale-length', request, `is anchored at ${chain.latest!.anchor.length}, which is past ${length}`);
  }
  if (!commitsTo(existing, request)) throw conflict('head-conflict', request, `has another head at ${length}`);
  return existing.index;
}

function nextLeaf(chain: Chain, request: AnchorRequest): Leaf & HashedAnchor {
  const [{ latest }, { after }] = [chain, request];
  if (after !== undefined && !(after && latest ? commitsTo(latest, after) : !after && !latest)) {
    const state = latest ? `has its latest anchor at ${latest.anchor.length}` : 'has no anchor';
    throw conflict('head-conflict', request, `${state}, which is not the one that "after" names`);
  }
  return anchorLeaf(chain, request);
}

export function anchorLeaf(
  { tag, key, latest }: ChainTag & { latest?: HashedAnchor },
  { profile, length, head }: Head & { profile: string },
): Leaf & HashedAnchor {
  const commitment = commitToHead(tag, length, head);
  const anchor = { tag, profile, length, commitment, previous: latest?.hash ?? NO_PREVIOUS };
  const bytes = encodeAnchor(anchor, Buffer.allocUnsafe);
  return { bytes, hash: leafHash(bytes), anchor, key };
}
