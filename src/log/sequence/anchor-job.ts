import { commitToHead, NO_PREVIOUS, viewAnchor, type Anchor, type HashedAnchor } from '../../../proofs/anchor/leaf.js';
import { chainTagger } from '../../../proofs/anchor/names.js';
import { equalBytes, HASH_BYTES } from '../../../proofs/encoding.js';
import { quote } from '../../../proofs/errors.js';
import { encodeAnchor } from '../../../proofs/write/anchor.js';
import { Problem } from '../../service/http/problem.js';
import { toByteString } from '../../store/keys.js';
import { AnchorFinder, toHashedAnchor, type Leaf } from '../../tree/leaf.js';
import type { AnchorWithIndex } from '../../tree/pending-batch.js';
import { leafHashString } from '../../tree/string-hash.js';
import type { AnchorHooks, NamedChain } from '../extension.js';
import type { BatchReads, BatchTree, Job, JobOutcome } from './sequencer.js';

/** Roughly how much memory an anchor takes while it waits in the pool. */
const ANCHOR_BYTES = 400;

interface Head {
  length: number;
  head: Uint8Array;
}

export interface AnchorRequest extends Head {
  chain: string;
  profile: string;
  /**
   * The head or the leaf hash that the writer expects the chain's latest anchor to have, or null if it expects none.
   * Not checked if absent.
   */
  after?: Head | Uint8Array | null;
}

/** A request with everything that can be computed before the sequencer applies it. */
interface PreparedAnchor extends NamedChain {
  /** The encoded leaf, with its link to the previous anchor still to be filled in. */
  unlinked: Uint8Array;
  /** The commitment or the leaf hash of the anchor that `after` names, as a byte string. Either covers the length too. */
  after: string | null | undefined;
}

export function unlinkedAnchor(tag: Uint8Array, { profile, length, head }: Head & { profile: string }): Uint8Array {
  const commitment = commitToHead(tag, length, head);
  return encodeAnchor({ tag, profile, length, commitment, previous: NO_PREVIOUS }, Buffer.allocUnsafe);
}

/** Completes an anchor by writing the previous anchor's hash into its last field, in place. */
export function linkAnchor(bytes: Uint8Array, tag: string, previous = NO_PREVIOUS): Leaf {
  bytes.set(previous, bytes.length - HASH_BYTES);
  return { bytes, hash: leafHashString(bytes), tag };
}

/**
 * Returns a job that anchors all of the heads or none, and whose result is their leaf indexes. A head that is already
 * anchored gets its existing index, so a retry is harmless.
 */
export function anchorJob(tenant: string, requests: readonly AnchorRequest[], hooks?: AnchorHooks): Job<number[]> {
  const chainTag = chainTagger(tenant);
  const prepared = requests.map((request): PreparedAnchor => {
    const { chain, after } = request;
    const tag = chainTag(chain);
    const afterCommitment =
      after && toByteString('head' in after ? commitToHead(tag, after.length, after.head) : after);
    return { chain, tag: toByteString(tag), unlinked: unlinkedAnchor(tag, request), after: afterCommitment };
  });
  const keys = hooks?.hosted(tenant);

  return {
    tenant,
    items: prepared.length,
    bytes: prepared.length * ANCHOR_BYTES,
    chains: prepared.map(({ tag }) => tag),
    // Prefetch the first chain's key with the batch, so that a request for one chain needs no read of its own.
    keys: keys && [keys.any, keys.of(prepared[0]!.tag)],
    furtherKeys: (tree) => hooks?.names.keysToCheck(prepared, tree) ?? [],
    async apply(tree, reads) {
      if (keys && (await reads.get(keys.any))) await requireUnhosted(prepared, keys.of, reads);
      const { leaves, result } = await assignIndexes(prepared, tree);
      return { leaves, result, writes: await hooks?.names.missingNames(prepared, tree, reads) };
    },
  };
}

/**
 * Links each new anchor to its chain's latest and assigns its index.
 * @throws a 409 problem on a conflict.
 */
async function assignIndexes(prepared: readonly PreparedAnchor[], tree: BatchTree): Promise<JobOutcome<number[]>> {
  const leaves: Leaf[] = [];
  const result: number[] = [];
  // The batch gets this job's anchors only after it returns, so links between them are tracked here.
  const lastSlots = new Map<string, number>();
  const finder = new AnchorFinder(leaves);
  const anchorInJob = (slot: number | undefined): AnchorWithIndex | undefined =>
    slot === undefined ? undefined : { ...toHashedAnchor(leaves[slot]!), index: tree.size + slot };

  for (const request of prepared) {
    const { tag, unlinked } = request;
    const anchor = viewAnchor(unlinked)!;
    const latest = anchorInJob(lastSlots.get(tag)) ?? tree.latestAnchor(tag);
    if (latest && latest.anchor.profile !== anchor.profile) {
      throw conflict('profile-conflict', request, `is anchored as ${quote(latest.anchor.profile)}`);
    }
    if (latest && anchor.length <= latest.anchor.length) {
      const existing = anchorInJob(finder.slotOf(tag, anchor.length)) ?? (await tree.anchorAt(tag, anchor.length));
      result.push(indexOfRepeat(request, anchor, existing, latest.anchor));
    } else {
      requireAfter(request, latest);
      lastSlots.set(tag, leaves.length);
      result.push(tree.size + leaves.length);
      leaves.push(linkAnchor(unlinked, tag, latest?.hash));
    }
  }
  return { leaves, result };
}

async function requireUnhosted(
  prepared: readonly PreparedAnchor[],
  keyOf: (tag: string) => Buffer,
  reads: BatchReads,
): Promise<void> {
  const rows = await reads.getMany(prepared.map(({ tag }) => keyOf(tag)));
  const request = prepared.find((_, slot) => rows[slot]);
  if (request) throw conflict('hosted-chain', request, 'is hosted, so the log anchors it');
}

function conflict(code: string, { chain }: PreparedAnchor, detail: string): Problem {
  return new Problem(409, code, `the chain ${quote(chain)} ${detail}`);
}

/**
 * Returns the existing index of a head that is sent again.
 * @throws a 409 problem unless that very head was anchored.
 */
function indexOfRepeat(
  request: PreparedAnchor,
  anchor: Anchor,
  existing: AnchorWithIndex | undefined,
  latest: Anchor,
): number {
  const { length, commitment } = anchor;
  if (!existing) throw conflict('stale-length', request, `is anchored at ${latest.length}, which is past ${length}`);
  if (equalBytes(existing.anchor.commitment, commitment)) return existing.index;
  throw conflict('head-conflict', request, `has another head at ${length}`);
}

function requireAfter(request: PreparedAnchor, latest: HashedAnchor | undefined): void {
  const { after } = request;
  if (after === undefined || after === (latest ? toByteString(latest.anchor.commitment) : null)) return;
  if (latest && after === toByteString(latest.hash)) return;
  const state = latest ? `has its latest anchor at ${latest.anchor.length}` : 'has no anchor';
  throw conflict('head-conflict', request, `${state}, which is not the one that "after" names`);
}
