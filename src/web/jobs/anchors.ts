import { linkedAnchors } from '../../../proofs/anchor/history.js';
import { decodeAnchor } from '../../../proofs/anchor/leaf.js';
import { chainTag } from '../../../proofs/anchor/names.js';
import { toBase64, toHex } from '../../../proofs/encoding.js';
import { leafHash } from '../../../proofs/merkle/hash.js';
import { proofRanges, type Range } from '../../../proofs/merkle/ranges.js';
import { parseInclusionProof } from '../../../proofs/tlog/inclusion-proof.js';
import { Endpoint, HttpError } from '../../client/http.js';
import { paced } from '../../client/paced.js';
import { LogReader } from '../../client/reader.js';
import { findLog, httpOptions, requireOrigin, type Visit } from './server.js';
import { weigh, type Standing } from './standing.js';
import { askTimes, type ServerTimes } from './timeline.js';

const ANCHORS_LISTED = 500;

export interface AnchorList {
  count: number;
  /** The last few, the latest first. */
  anchors: { length: number; hash: Uint8Array }[];
  /** Of the latest, which commits to all before it. */
  proof?: Proof;
  times?: ServerTimes;
}

/** One whose path was found to lead from the leaf to the root. */
export interface Proof {
  index: number;
  size: number;
  leafHash: string;
  root: string;
  /** From the leaf up. */
  path: (Range & { hash: string })[];
  anchor?: { profile: string; length: number };
  standing: Standing;
  text: string;
}

export async function listAnchors(visit: Visit & { tenant: string; chain: string }): Promise<AnchorList> {
  const tag = chainTag(visit.tenant, visit.chain);
  const { url } = await findLog(visit);
  const endpoint = new Endpoint(url, httpOptions(visit));
  const page = async (after: number): Promise<Uint8Array> =>
    (await endpoint.call(`v1/history/${toHex(tag)}`, { query: { after } }).catch(explain)).body;
  const anchors: AnchorList['anchors'] = [];
  let [count, lastLeftOut] = [0, 0];
  for await (const { anchor, hash } of linkedAnchors(tag, paced(page))) {
    count++;
    if (anchors.push({ length: anchor.length, hash }) > ANCHORS_LISTED) lastLeftOut = anchors.shift()!.length;
  }
  const [latest] = anchors.reverse();
  if (!latest) return { count, anchors };
  const [proof, times] = await Promise.all([
    proveAt(url, latest.hash, visit),
    askTimes(endpoint, tag, lastLeftOut, latest.length),
  ]);
  return { count, anchors, proof, times };
}

/** @param visit.leaf its index, or its hash. */
export async function prove(visit: Visit & { leaf: number | Uint8Array }): Promise<Proof> {
  const { url, checkpoint } = await findLog(visit);
  if (typeof visit.leaf === 'number' && visit.leaf >= checkpoint.size) {
    throw new Error(`There is no leaf ${visit.leaf}: leaves count from 0, and this checkpoint has ${checkpoint.size}`);
  }
  return proveAt(url, visit.leaf, visit);
}

async function proveAt(url: string, wanted: number | Uint8Array, visit: Visit): Promise<Proof> {
  const reader = new LogReader({ url, ...httpOptions(visit) });
  const { index, leaf, proof: text } = await reader.inclusionProof(wanted).catch(explain);
  const { checkpoint, path } = parseInclusionProof(text);
  const { size, root } = requireOrigin(checkpoint, visit);
  const ranges = proofRanges({ start: index, end: index + 1 }, size);
  const anchor = decodeAnchor(leaf);
  return {
    index,
    size,
    leafHash: toBase64(leafHash(leaf)),
    root: toBase64(root),
    path: ranges.map((range, level) => ({ ...range, hash: toBase64(path[level]!) })),
    anchor: anchor && { profile: anchor.profile, length: anchor.length },
    standing: (await weigh({ url, checkpoint }, visit)).standing,
    text,
  };
}

function explain(error: unknown): never {
  if (!(error instanceof HttpError && error.code === 'checkpoints-only')) throw error;
  throw new Error('This witness keeps only checkpoints, so it has no anchors or proofs. Ask the log or a mirror');
}
