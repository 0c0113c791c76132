import { decodeAnchor } from '../../../proofs/anchor/leaf.js';
import { toBase64, toHex } from '../../../proofs/encoding.js';
import { messageOf } from '../../../proofs/errors.js';
import { leafHash } from '../../../proofs/merkle/hash.js';
import { proofRanges, type Range } from '../../../proofs/merkle/ranges.js';
import { formatCount } from '../../../proofs/report/words.js';
import { parseInclusionProof, verifyInclusionProof } from '../../../proofs/tlog/inclusion-proof.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { HttpError } from '../../client/http.js';
import { LogReader } from '../../client/reader.js';
import { checkAgainstPolicy, type CheckpointTrust } from './checkpoint-trust.js';
import { findLog, httpOptions, ownUrlOfLog, requireOrigin, type ServerQuery } from './server.js';

/** An inclusion proof whose path has been checked to lead from the leaf to the root. */
export interface Proof {
  index: number;
  size: number;
  /** In hex, as the command shows it. The other hashes are in base64, as the proof holds them. */
  leafHash: string;
  root: string;
  /** The sibling hashes from the leaf up, each with the range of leaves that it covers. */
  path: (Range & { hash: string })[];
  anchor?: { profile: string; length: number };
  trust: CheckpointTrust;
  text: string;
  /** Why the text alone fails the policy. The page can ask other witnesses, but whoever gets the file cannot. */
  shortfall?: string;
  /** Set if the server's own proof fell short, and this one is the log's. */
  isFromLog?: boolean;
}

/** Fetches and checks the inclusion proof of `query.leaf`, which is an index or a leaf hash. */
export async function fetchProof(query: ServerQuery & { leaf: number | Uint8Array }): Promise<Proof> {
  const { url, checkpoint } = await findLog(query);
  if (typeof query.leaf === 'number' && query.leaf >= checkpoint.size) {
    const [leaf, size] = [query.leaf, checkpoint.size].map(formatCount);
    throw new Error(`There is no leaf ${leaf}: leaves count from 0, and this checkpoint has ${size}`);
  }
  const own = await fetchProofAt(url, query.leaf, query);
  const log = ownUrlOfLog(query, url);
  if (own.shortfall === undefined || own.trust.kind === 'refused' || log === undefined || log === url) return own;
  // A witness's proofs bear only its own cosignature, and the log's bear those of its quorum.
  const other = await fetchProofAt(log, own.index, query).catch(() => undefined);
  return other?.leafHash === own.leafHash && other.shortfall === undefined ? { ...other, isFromLog: true } : own;
}

export async function fetchProofAt(url: string, wanted: number | Uint8Array, query: ServerQuery): Promise<Proof> {
  const reader = new LogReader({ url, ...httpOptions(query) });
  const { index, leaf, proof: text } = await reader.inclusionProof(wanted).catch(explainError);
  const { checkpoint, path } = parseInclusionProof(text);
  const { size, root } = requireOrigin(checkpoint, query);
  const ranges = proofRanges({ start: index, end: index + 1 }, size);
  const anchor = decodeAnchor(leaf);
  return {
    index,
    size,
    leafHash: toHex(leafHash(leaf)),
    root: toBase64(root),
    path: ranges.map((range, level) => ({ ...range, hash: toBase64(path[level]!) })),
    anchor: anchor && { profile: anchor.profile, length: anchor.length },
    trust: (await checkAgainstPolicy({ url, checkpoint }, query)).trust,
    text,
    shortfall: query.policy && findShortfall(text, query.policy),
  };
}

function findShortfall(text: string, policy: Policy): string | undefined {
  try {
    verifyInclusionProof(text, policy);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

export function explainError(error: unknown): never {
  if (!(error instanceof HttpError && error.code === 'checkpoints-only')) throw error;
  throw new Error('This witness keeps only checkpoints, so it has no anchors or proofs. Ask the log or a mirror');
}
