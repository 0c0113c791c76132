import { commitToHead, NO_PREVIOUS, viewAnchor, type Anchor } from '../../../proofs/anchor/leaf.js';
import { chainTagger } from '../../../proofs/anchor/names.js';
import { equalBytes, HASH_BYTES } from '../../../proofs/encoding.js';
import { quote } from '../../../proofs/errors.js';
import { encodeAnchor } from '../../../proofs/write/anchor.js';
import { Problem } from '../../service/http/problem.js';
import { asText } from '../../store/keys.js';
import type { PlacedAnchor } from '../../tree/draft.js';
import { AnchorFinder, anchorIn, type Leaf } from '../../tree/leaf.js';
import { leafHashText } from '../../tree/text-hash.js';
import type { AnchorHooks, NamedChain } from '../extension.js';
import type { Job, Reads, TreeSoFar, Turn } from './sequencer.js';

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

/** A request with all that can be worked out before its turn. */
interface Prepared extends NamedChain {
  /** The leaf, but for its link. */
  unlinked: Uint8Array;
  /** The commitment of the anchor that `after` names, as text. It binds the length too. */
  after: string | null | undefined;
}

export function unlinkedAnchor(tag: Uint8Array, { profile, length, head }: Head & { profile: string }): Uint8Array {
  const commitment = commitToHead(tag, length, head);
  return encodeAnchor({ tag, profile, length, commitment, previous: NO_PREVIOUS }, Buffer.allocUnsafe);
}

/** Writes the link, which is an anchor's last field, in place. */
export function linkAnchor(bytes: Uint8Array, tag: string, previous = NO_PREVIOUS): Leaf {
  bytes.set(previous, bytes.length - HASH_BYTES);
  return { bytes, hash: leafHashText(bytes), tag };
}

/** Anchors all of the heads or none, and gives their indexes. A head that is anchored already keeps its index. */
export function anchorJob(tenant: string, requests: readonly AnchorRequest[], hooks?: AnchorHooks): Job<number[]> {
  const tagOf = chainTagger(tenant);
  const prepared = requests.map((request): Prepared => {
    const { chain, after } = request;
    const tag = tagOf(chain);
    const before = after && asText(commitToHead(tag, after.length, after.head));
    return { chain, tag: asText(tag), unlinked: unlinkedAnchor(tag, request), after: before };
  });
  const keys = hooks?.hosted(tenant);

  return {
    tenant,
    items: prepared.length,
    bytes: prepared.length * ANCHOR_BYTES,
    chains: prepared.map(({ tag }) => tag),
    // One chain's key comes with the batch's reads, so that no turn waits for the store by itself.
    keys: keys && [keys.any, keys.of(prepared[0]!.tag)],
    furtherKeys: (tree) => hooks?.names.keysToCheck(prepared, tree) ?? [],
    async turn(tree, reads) {
      if (keys && (await reads.get(keys.any))) await requireUnhosted(prepared, keys.of, reads);
      const { leaves, result } = await place(prepared, tree);
      return { leaves, result, writes: await hooks?.names.missingNames(prepared, tree, reads) };
    },
  };
}

async function place(prepared: readonly Prepared[], tree: TreeSoFar): Promise<Turn<number[]>> {
  const [leaves, result]: [Leaf[], number[]] = [[], []];
  // The tree does not have this request's own anchors until its turn is over.
  const [lastSlots, finder] = [new Map<string, number>(), new AnchorFinder(leaves)];
  const own = (slot: number | undefined): PlacedAnchor | undefined =>
    slot === undefined ? undefined : { ...anchorIn(leaves[slot]!), index: tree.size + slot };

  for (const request of prepared) {
    const { tag, unlinked } = request;
    const anchor = viewAnchor(unlinked)!;
    const latest = own(lastSlots.get(tag)) ?? tree.latestAnchor(tag);
    if (latest && latest.anchor.profile !== anchor.profile) {
      throw conflict('profile-conflict', request, `is anchored as ${quote(latest.anchor.profile)}`);
    }
    if (latest && anchor.length <= latest.anchor.length) {
      const existing = own(finder.slotOf(tag, anchor.length)) ?? (await tree.anchorAt(tag, anchor.length));
      result.push(indexOfRepeat(request, anchor, existing, latest.anchor));
    } else {
      requireAfter(request, latest?.anchor);
      lastSlots.set(tag, leaves.length);
      result.push(tree.size + leaves.length);
      leaves.push(linkAnchor(unlinked, tag, latest?.hash));
    }
  }
  return { leaves, result };
}

async function requireUnhosted(
  prepared: readonly Prepared[],
  keyOf: (tag: string) => Buffer,
  reads: Reads,
): Promise<void> {
  const rows = await reads.getMany(prepared.map(({ tag }) => keyOf(tag)));
  const request = prepared.find((_, slot) => rows[slot]);
  if (request) throw conflict('hosted-chain', request, 'is hosted, so the log anchors it');
}

function conflict(code: string, { chain }: Prepared, detail: string): Problem {
  return new Problem(409, code, `the chain ${quote(chain)} ${detail}`);
}

function indexOfRepeat(request: Prepared, anchor: Anchor, existing: PlacedAnchor | undefined, latest: Anchor): number {
  const { length, commitment } = anchor;
  if (!existing) throw conflict('stale-length', request, `is anchored at ${latest.length}, which is past ${length}`);
  if (equalBytes(existing.anchor.commitment, commitment)) return existing.index;
  throw conflict('head-conflict', request, `has another head at ${length}`);
}

function requireAfter(request: Prepared, latest: Anchor | undefined): void {
  if (request.after === undefined || request.after === (latest ? asText(latest.commitment) : null)) return;
  const state = latest ? `has its latest anchor at ${latest.length}` : 'has no anchor';
  throw conflict('head-conflict', request, `${state}, which is not the one that "after" names`);
}
