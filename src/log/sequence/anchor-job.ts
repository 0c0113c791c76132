import { commitToHead, NO_PREVIOUS } from '../../../proofs/anchor/leaf.js';
import { chainTagger } from '../../../proofs/anchor/names.js';
import { HASH_BYTES } from '../../../proofs/encoding.js';
import { quote } from '../../../proofs/errors.js';
import { encodeAnchor } from '../../../proofs/write/anchor.js';
import { Problem } from '../../service/http/problem.js';
import { toByteString, writeByteString } from '../../store/keys.js';
import { NO_PREVIOUS_STRING } from '../../tree/anchor-rows.js';
import { AnchorFinder, type AnchorFields, type Leaf } from '../../tree/leaf.js';
import type { PlacedAnchor } from '../../tree/pending-batch.js';
import { leafHashString } from '../../tree/string-hash.js';
import type { AnchorHooks } from '../extension.js';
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

/** An anchor whose link to the previous one is still to be filled in, with its encoded leaf. */
interface UnlinkedAnchor extends AnchorFields {
  bytes: Uint8Array;
}

/** A request with everything that can be computed before the sequencer applies it. */
interface PreparedAnchor {
  chain: string;
  tag: string;
  anchor: UnlinkedAnchor;
  /** The commitment or the leaf hash of the anchor that `after` names, as a byte string. Either covers the length too. */
  after: string | null | undefined;
}

export function unlinkedAnchor(tag: Uint8Array, { profile, length, head }: Head & { profile: string }): UnlinkedAnchor {
  const commitment = commitToHead(tag, length, head);
  const bytes = encodeAnchor({ tag, profile, length, commitment, previous: NO_PREVIOUS }, Buffer.allocUnsafe);
  return { tag: toByteString(tag), profile, length, commitment: toByteString(commitment), previous: '', bytes };
}

/** Completes an anchor by writing the previous anchor's hash into its last field, in place. */
export function linkAnchor(anchor: UnlinkedAnchor, previous = NO_PREVIOUS_STRING): Leaf {
  const { bytes } = anchor;
  writeByteString(bytes, previous, bytes.length - HASH_BYTES);
  anchor.previous = previous;
  return { bytes, hash: leafHashString(bytes), anchor };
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
    const anchor = unlinkedAnchor(tag, request);
    return { chain, tag: anchor.tag, anchor, after: afterCommitment };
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
  const lastLeaves = new Map<string, Leaf>();
  const finder = new AnchorFinder(leaves);

  for (const request of prepared) {
    const { tag, anchor } = request;
    const [own, tip] = [lastLeaves.get(tag), tree.latestAnchor(tag)];
    const [latest, latestHash] = [own?.anchor ?? tip, (own ?? tip)?.hash];
    if (latest && latest.profile !== anchor.profile) {
      throw conflict('profile-conflict', request, `is anchored as ${quote(latest.profile)}`);
    }
    if (latest && anchor.length <= latest.length) {
      const slot = finder.slotOf(tag, anchor.length);
      const inJob = slot === undefined ? undefined : { ...leaves[slot]!.anchor!, index: tree.size + slot };
      result.push(indexOfRepeat(request, inJob ?? (await tree.anchorAt(tag, anchor.length)), latest));
    } else {
      requireAfter(request, latest, latestHash);
      const leaf = linkAnchor(anchor, latestHash);
      lastLeaves.set(tag, leaf);
      result.push(tree.size + leaves.push(leaf) - 1);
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
function indexOfRepeat(request: PreparedAnchor, existing: PlacedAnchor | undefined, latest: AnchorFields): number {
  const { length, commitment } = request.anchor;
  if (!existing) throw conflict('stale-length', request, `is anchored at ${latest.length}, which is past ${length}`);
  if (existing.commitment === commitment) return existing.index;
  throw conflict('head-conflict', request, `has another head at ${length}`);
}

function requireAfter(request: PreparedAnchor, latest: AnchorFields | undefined, latestHash: string | undefined): void {
  const { after } = request;
  if (after === undefined || after === (latest?.commitment ?? null) || after === latestHash) return;
  const state = latest ? `has its latest anchor at ${latest.length}` : 'has no anchor';
  throw conflict('head-conflict', request, `${state}, which is not the one that "after" names`);
}
