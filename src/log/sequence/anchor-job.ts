import { chainTagger } from '../../../proofs/anchor/names.js';
import { quote } from '../../../proofs/errors.js';
import { Problem } from '../../service/http/problem.js';
import { AnchorFinder, type AnchorFields, type Leaf } from '../../tree/leaf.js';
import type { PlacedAnchor } from '../../tree/pending-batch.js';
import type { AnchorHooks } from '../extension.js';
import { commitmentOf, NewAnchor, type Head } from './new-anchor.js';
import type { BatchReads, BatchTree, Job, JobOutcome } from './sequencer.js';

/** Roughly how much memory an anchor takes while it waits in the pool. */
const ANCHOR_BYTES = 400;

export interface AnchorRequest extends Head {
  chain: string;
  profile: string;
  /**
   * The head, or the leaf hash in hex, that the writer expects the chain's latest anchor to have, or null if it expects none.
   * Not checked if absent.
   */
  after?: Head | string | null;
}

class PreparedAnchor extends NewAnchor {
  readonly chain: string;
  /** The commitment or the leaf hash of the anchor that `after` names, as a byte string. Either covers the length too. */
  readonly after: string | null | undefined;

  constructor(tag: Uint8Array, request: AnchorRequest) {
    super(tag, request);
    const { chain, after } = request;
    this.chain = chain;
    this.after =
      typeof after === 'string' ? Buffer.from(after, 'hex').toString('latin1') : after && commitmentOf(tag, after);
  }
}

/**
 * Returns a job that anchors all of the heads or none, and whose result is their leaf indexes. A head that is already
 * anchored gets its existing index, so a retry is harmless.
 */
export function anchorJob(tenant: string, requests: readonly AnchorRequest[], hooks?: AnchorHooks): Job<number[]> {
  const chainTag = chainTagger(tenant);
  const prepared = requests.map((request) => new PreparedAnchor(chainTag(request.chain), request));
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

  for (const anchor of prepared) {
    const { tag } = anchor;
    const own = lastLeaves.get(tag);
    const tip = tree.latestAnchor(tag);
    const latest = own?.anchor ?? tip;
    if (latest && latest.profile !== anchor.profile) {
      throw conflict('profile-conflict', anchor, `is anchored as ${quote(latest.profile)}`);
    }
    if (latest && anchor.length <= latest.length) {
      const slot = finder.slotOf(tag, anchor.length);
      const inJob = slot === undefined ? undefined : { ...leaves[slot]!.anchor!, index: tree.size + slot };
      result.push(indexOfRepeat(anchor, inJob ?? (await tree.anchorAt(tag, anchor.length)), latest));
    } else {
      const previous = (own ?? tip)?.hash;
      requireAfter(anchor, latest, previous);
      const leaf = anchor.link(previous);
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
  const { length, commitment } = request;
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
