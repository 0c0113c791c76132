import { parseBase64, parseDecimal, toBase64, valueAfter } from '../encoding.js';
import { AnchorlogError, malformed } from '../errors.js';
import { checkInclusion } from '../merkle/check.js';
import { leafHash } from '../merkle/hash.js';
import { parseCheckpoint, type CheckpointNote } from './checkpoint.js';
import type { Policy } from './policy.js';
import { formatProofText, parsePath, splitProofText } from './proof-text.js';
import { checkWitnessed, type CheckedCheckpoint } from './trust.js';

export const INCLUSION_HEADER = 'c2sp.org/tlog-proof@v1';

export interface InclusionProof {
  /** The proof's `extra` line. In our own proofs it is the leaf. */
  extra?: Uint8Array;
  index: number;
  path: Uint8Array[];
  checkpoint: CheckpointNote;
}

export interface ProvenLeaf {
  index: number;
  leaf: Uint8Array;
  checkpoint: CheckedCheckpoint;
}

export function formatInclusionProof(leaf: Uint8Array, index: number, path: Uint8Array[], checkpoint: string): string {
  return formatProofText([INCLUSION_HEADER, `extra ${toBase64(leaf)}`, `index ${index}`], path, checkpoint);
}

/** Parses a tlog-proof, and checks neither its path nor its signatures. @throws `malformed` */
export function parseInclusionProof(text: string): InclusionProof {
  const what = 'the proof';
  const { lines, checkpoint } = splitProofText(text, what);
  if (lines.shift() !== INCLUSION_HEADER) throw malformed(`${what} does not start with "${INCLUSION_HEADER}"`);
  const extra = lines[0]?.startsWith('extra ') ? valueAfter('extra', lines.shift(), what) : undefined;
  return {
    extra: extra === undefined ? undefined : parseBase64(extra, `the extra line of ${what}`),
    index: parseDecimal(valueAfter('index', lines.shift(), what), `the index in ${what}`),
    path: parsePath(lines, what),
    checkpoint: parseCheckpoint(checkpoint),
  };
}

/**
 * Checks that the path leads from the leaf to the root in the proof's checkpoint. It checks no signature.
 * @returns the leaf: `entry`, or else the proof's `extra`.
 * @throws `bad-proof`
 */
export function checkProofPath({ extra, index, path, checkpoint }: InclusionProof, entry?: Uint8Array): Uint8Array {
  const leaf = entry ?? extra;
  if (!leaf) throw new AnchorlogError('bad-proof', 'the proof does not carry its entry, and none was given');
  if (!checkInclusion(index, leafHash(leaf), checkpoint, path)) {
    const subject = entry ? 'this entry' : 'the entry on its extra line';
    throw new AnchorlogError('bad-proof', `the proof does not lead from ${subject} to the checkpoint's root`);
  }
  return leaf;
}

/**
 * Checks any log's tlog-proof against a policy. It shows that the leaf is in the log, never that it is the latest.
 * @param entry the leaf; by default the proof's `extra` line.
 * @throws `malformed`, `unknown-log`, `bad-signature`, `no-quorum` or `bad-proof`
 */
export function verifyInclusionProof(text: string, policy: Policy, entry?: Uint8Array): ProvenLeaf {
  const proof = parseInclusionProof(text);
  const checkpoint = checkWitnessed(proof.checkpoint, policy);
  return { index: proof.index, leaf: checkProofPath(proof, entry), checkpoint };
}
