import { commitToHead, encodeAnchor, NO_PREVIOUS, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { chainTag } from '../../proofs/anchor/names.js';
import { equalBytes } from '../../proofs/encoding.js';
import { quote } from '../../proofs/errors.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { Problem } from '../service/problem.js';
import type { Leaf } from '../tree/draft.js';
import type { Job, TreeSoFar } from './sequencer.js';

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
interface Chain {
  tag: Uint8Array;
  latest?: Placed;
  added: Map<number, Placed>;
}

/** Anchors all of the heads or none, and gives their indexes. A head that is anchored already keeps its index. */
export function anchorJob(tenant: string, requests: readonly AnchorRequest[]): Job<number[]> {
  const tags = new Map<string, Uint8Array>();
  for (const { chain } of requests) if (!tags.has(chain)) tags.set(chain, chainTag(tenant, chain));

  return {
    tenant,
    items: requests.length,
    bytes: requests.length * ANCHOR_BYTES,
    tags: [...tags.values()],
    async turn(tree) {
      const chains = new Map<string, Chain>();
      for (const [name, tag] of tags) chains.set(name, { tag, latest: tree.latestAnchor(tag), added: new Map() });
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
        chain.latest = { ...leaf, index: tree.size + leaves.push(leaf) - 1 };
        chain.added.set(request.length, chain.latest);
        result.push(chain.latest.index);
      }
      return { leaves, result };
    },
  };
}

function conflict(code: string, { chain }: AnchorRequest, detail: string): Problem {
  return new Problem(409, code, `the chain ${quote(chain)} ${detail}`);
}

function commitsTo({ anchor }: HashedAnchor, { length, head }: Head): boolean {
  return anchor.length === length && equalBytes(anchor.commitment, commitToHead(anchor.tag, length, head));
}

async function indexOfRepeat(tree: TreeSoFar, chain: Chain, request: AnchorRequest): Promise<number> {
  const { length } = request;
  const existing = chain.added.get(length) ?? (await tree.anchorAt(chain.tag, length));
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
  { tag, latest }: { tag: Uint8Array; latest?: HashedAnchor },
  { profile, length, head }: Head & { profile: string },
): Leaf & HashedAnchor {
  const commitment = commitToHead(tag, length, head);
  const anchor = { tag, profile, length, commitment, previous: latest?.hash ?? NO_PREVIOUS };
  const bytes = encodeAnchor(anchor);
  return { bytes, hash: leafHash(bytes), anchor };
}
