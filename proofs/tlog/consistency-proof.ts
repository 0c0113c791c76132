import { parseBase64, parseUtf8, toBase64, utf8ToBytes, valueAfter } from '../encoding.js';
import { AnchorlogError, malformed } from '../errors.js';
import { checkConsistency } from '../merkle/check.js';
import { parseCheckpoint, type Checkpoint } from './checkpoint.js';
import type { Policy } from './policy.js';
import { formatProofText, parsePath, splitProofText } from './proof-text.js';
import { checkLogSignature, verifyCheckpoint, type CheckedCheckpoint } from './trust.js';

// C2SP has no file for a consistency proof. Ours is laid out like a tlog-proof.

export const CONSISTENCY_HEADER = 'anchorlog/consistency/v1';

export function formatConsistencyProof(older: string, path: Uint8Array[], newer: string): string {
  return formatProofText([CONSISTENCY_HEADER, `old ${toBase64(utf8ToBytes(older))}`], path, newer);
}

/** Checks that the path proves `newer` to extend `older`. It checks no signature. @throws `bad-proof` */
export function requireExtends(older: Checkpoint, newer: Checkpoint, path: Uint8Array[]): void {
  if (older.origin !== newer.origin) throw new AnchorlogError('bad-proof', 'the two checkpoints are of different logs');
  if (older.size === 0) throw new AnchorlogError('bad-proof', 'a proof from an empty log shows nothing');
  if (!checkConsistency(older, newer, path)) {
    const claim = `the log of size ${newer.size} extends the log of size ${older.size}`;
    throw new AnchorlogError('bad-proof', `the proof does not show that ${claim}`);
  }
}

/**
 * Checks that the log signed both checkpoints, that the quorum cosigned the newer one, and that it extends the older.
 * @throws `malformed`, `unknown-log`, `bad-signature`, `no-quorum` or `bad-proof`
 */
export function verifyConsistencyProof(
  text: string,
  policy: Policy,
): { older: CheckedCheckpoint; newer: CheckedCheckpoint } {
  const what = 'the proof';
  const { lines, checkpoint } = splitProofText(text, what);
  if (lines.shift() !== CONSISTENCY_HEADER) throw malformed(`${what} does not start with "${CONSISTENCY_HEADER}"`);
  const olderBytes = parseBase64(valueAfter('old', lines.shift(), what), 'the old checkpoint');
  const older = checkLogSignature(parseCheckpoint(parseUtf8(olderBytes, 'the old checkpoint')), policy);
  const newer = verifyCheckpoint(checkpoint, policy);
  requireExtends(older, newer, parsePath(lines, what));
  return { older, newer };
}
