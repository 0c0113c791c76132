import pLimit from 'p-limit';
import { MAX_LISTED_ANCHORS, type ListedChain, type ListProof } from '../../../proofs/anchor/status-list.js';
import { proveInclusions } from '../../../proofs/merkle/prove.js';
import { encodeBundle } from '../../../proofs/tlog/entry-bundle.js';
import type { AnchorRow } from '../../tree/anchor-index.js';
import type { Tree } from '../../tree/tree.js';

/** Commits share the store's threads or connections with these reads, and must not queue behind a whole list. */
const READS_AT_ONCE = 2;

/**
 * Reads what a status list says of these chains among the first `size` leaves, and its proof.
 * @param joined the log's size when this server began to follow it.
 */
export async function listChains(
  tree: Tree,
  tags: readonly Uint8Array[],
  size: number,
  joined = 0,
): Promise<{ chains: ListedChain[]; proof: ListProof }> {
  const limit = pLimit(READS_AT_ONCE);
  const reads = tags.map((tag) => limit(readChain, tree, tag, size));
  const found = await Promise.all(reads).finally(() => limit.clearQueue());
  const anchors: ListProof['anchors'] = [];
  const chains = found.map(({ latest, all }, slot): ListedChain => {
    if (latest) anchors.push([latest.index, encodeBundle((all ?? [latest]).map(({ leaf }) => leaf))]);
    return {
      tag: tags[slot]!,
      latest: latest?.hash,
      first: latest?.firstTime ?? 0,
      last: latest?.time ?? 0,
      backlog: all?.findLast(({ index }) => index < joined)?.anchor.length ?? 0,
      took: all?.map(({ anchor, time }) => ({ length: anchor.length, time })) ?? [],
    };
  });
  const indexes = anchors.map(([index]) => index);
  return { chains, proof: { anchors, path: await proveInclusions(tree.readNode, indexes, size) } };
}

/** Reads a chain's latest anchor, and all of them if they are few. */
async function readChain(
  tree: Tree,
  tag: Uint8Array,
  size: number,
): Promise<{ latest?: AnchorRow; all?: AnchorRow[] }> {
  const rows = await tree.anchors.history(tag, 0, size, MAX_LISTED_ANCHORS + 1);
  const isFew = rows.length <= MAX_LISTED_ANCHORS;
  const latest = isFew ? rows.at(-1) : await tree.anchors.latest(tag, size);
  if (!latest) return {};
  await tree.requireLeaf(latest.index, latest.hash);
  return { latest, all: isFew ? rows : undefined };
}
