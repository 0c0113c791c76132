import { toBase64 } from '../../../proofs/encoding.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import type { TreeHead } from '../../../proofs/merkle/check.js';
import { formatTime } from '../../../proofs/time.js';
import type { CheckedCheckpoint } from '../../../proofs/tlog/trust.js';

/** What `proof verify` prints about a proof that verifies. */
export interface ProofReport {
  /** False if the proof verifies but lacks the witnesses that the policy asks for. */
  valid: boolean;
  /** What the proof shows, as the fields of the `--json` output. */
  facts: JsonObject;
  /** The same facts as text. */
  lines: string[];
  /** What the proof does not show. */
  notes: string[];
}

export function treeFacts({ size, root }: TreeHead): JsonObject {
  return { size, root: toBase64(root) };
}

export function checkpointFacts(checkpoint: CheckedCheckpoint): JsonObject {
  const cosigners = checkpoint.cosigners.map(({ witness, time }) => ({ name: witness.name, time: time || null }));
  return { origin: checkpoint.origin, ...treeFacts(checkpoint), cosigners };
}

export function checkpointLines({ origin, size, root, cosigners }: CheckedCheckpoint): string[] {
  const names = cosigners.map(
    ({ witness, time }) => `${witness.name} ${time ? `at ${formatTime(time)}` : '(undated)'}`,
  );
  return [
    `Checkpoint  ${origin}, size ${size}, root ${toBase64(root)}`,
    `Cosigned by ${names.join(', ') || 'no witness'}`,
  ];
}
