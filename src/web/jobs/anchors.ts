import { linkedAnchors } from '../../../proofs/anchor/history.js';
import { decodeAnchor } from '../../../proofs/anchor/leaf.js';
import { chainTag } from '../../../proofs/anchor/names.js';
import { toBase64, toHex } from '../../../proofs/encoding.js';
import { leafHash } from '../../../proofs/merkle/hash.js';
import { proofRanges, type Range } from '../../../proofs/merkle/ranges.js';
import { parseInclusionProof } from '../../../proofs/tlog/inclusion-proof.js';
import { Endpoint, HttpError } from '../../client/http.js';
import { requireMinimumRate } from '../../client/minimum-rate.js';
import { LogReader } from '../../client/reader.js';
import { checkAgainstPolicy, type CheckpointTrust } from './checkpoint-trust.js';
import { findLog, httpOptions, requireOrigin, type ServerQuery } from './server.js';
import { askTimes, type ServerTimes } from './timeline.js';

const ANCHORS_LISTED = 500;

export interface AnchorList {
  count: number;
  /** The most recent anchors, the latest first. */
  anchors: { length: number; hash: Uint8Array }[];
  /** The inclusion proof of the latest anchor, which commits to all the earlier ones. */
  proof?: Proof;
  times?: ServerTimes;
}

/** An inclusion proof whose path has been checked to lead from the leaf to the root. */
export interface Proof {
  index: number;
  size: number;
  leafHash: string;
  root: string;
  /** The sibling hashes from the leaf up, each with the range of leaves that it covers. */
  path: (Range & { hash: string })[];
  anchor?: { profile: string; length: number };
  trust: CheckpointTrust;
  text: string;
}

export async function listAnchors(query: ServerQuery & { tenant: string; chain: string }): Promise<AnchorList> {
  const tag = chainTag(query.tenant, query.chain);
  const { url } = await findLog(query);
  const endpoint = new Endpoint(url, httpOptions(query));
  const page = async (after: number): Promise<Uint8Array> =>
    (await endpoint.call(`v1/history/${toHex(tag)}`, { query: { after } }).catch(explainError)).body;
  const anchors: AnchorList['anchors'] = [];
  let count = 0;
  let lastLeftOut = 0;
  for await (const { anchor, hash } of linkedAnchors(tag, requireMinimumRate(page))) {
    count++;
    if (anchors.push({ length: anchor.length, hash }) > ANCHORS_LISTED) lastLeftOut = anchors.shift()!.length;
  }
  const [latest] = anchors.reverse();
  if (!latest) return { count, anchors };
  const [proof, times] = await Promise.all([
    fetchProofAt(url, latest.hash, query),
    askTimes(endpoint, tag, lastLeftOut, latest.length),
  ]);
  return { count, anchors, proof, times };
}

/** Fetches and checks the inclusion proof of `query.leaf`, which is an index or a leaf hash. */
export async function fetchProof(query: ServerQuery & { leaf: number | Uint8Array }): Promise<Proof> {
  const { url, checkpoint } = await findLog(query);
  if (typeof query.leaf === 'number' && query.leaf >= checkpoint.size) {
    throw new Error(`There is no leaf ${query.leaf}: leaves count from 0, and this checkpoint has ${checkpoint.size}`);
  }
  return fetchProofAt(url, query.leaf, query);
}

async function fetchProofAt(url: string, wanted: number | Uint8Array, query: ServerQuery): Promise<Proof> {
  const reader = new LogReader({ url, ...httpOptions(query) });
  const { index, leaf, proof: text } = await reader.inclusionProof(wanted).catch(explainError);
  const { checkpoint, path } = parseInclusionProof(text);
  const { size, root } = requireOrigin(checkpoint, query);
  const ranges = proofRanges({ start: index, end: index + 1 }, size);
  const anchor = decodeAnchor(leaf);
  return {
    index,
    size,
    leafHash: toBase64(leafHash(leaf)),
    root: toBase64(root),
    path: ranges.map((range, level) => ({ ...range, hash: toBase64(path[level]!) })),
    anchor: anchor && { profile: anchor.profile, length: anchor.length },
    trust: (await checkAgainstPolicy({ url, checkpoint }, query)).trust,
    text,
  };
}

function explainError(error: unknown): never {
  if (!(error instanceof HttpError && error.code === 'checkpoints-only')) throw error;
  throw new Error('This witness keeps only checkpoints, so it has no anchors or proofs. Ask the log or a mirror');
}
