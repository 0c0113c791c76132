import { toBase64, toHex } from '../encoding.js';
import type { JsonObject } from '../json/strict.js';
import type { TreeHead } from '../merkle/check.js';
import { leafHash } from '../merkle/hash.js';
import { formatTime } from '../time.js';
import { verifyConsistencyProof } from '../tlog/consistency-proof.js';
import { verifyInclusionProof } from '../tlog/inclusion-proof.js';
import type { Policy } from '../tlog/policy.js';
import type { CheckedCheckpoint } from '../tlog/trust.js';

export type Row = [label: string, value: string];

/** What the command and the page say about a proof that verifies. */
export interface ProofReport {
  /** False if the proof verifies but lacks the witnesses that the policy asks for. */
  valid: boolean;
  /** What the proof shows, as the fields of the `--json` output. */
  facts: JsonObject;
  /** The same in words. */
  statement: string;
  rows: Row[];
  /** The records that the proof holds, each as its text or its fields. */
  records?: { title: string; content: string | Row[] }[];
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

export function checkpointRows({ origin, size, root, cosigners }: CheckedCheckpoint): Row[] {
  const names = cosigners.map(
    ({ witness, time }) => `${witness.name} ${time ? `at ${formatTime(time)}` : '(undated)'}`,
  );
  return [
    ['Checkpoint', `${origin}, size ${size}, root ${toBase64(root)}`],
    ['Cosigned by', names.join(', ') || 'no witness'],
  ];
}

/** Verifies an inclusion proof, and describes it. @throws if it does not verify. */
export function inclusionReport(text: string, policy: Policy, entry?: Uint8Array): ProofReport {
  const { index, leaf, checkpoint } = verifyInclusionProof(text, policy, entry);
  const hash = toHex(leafHash(leaf));
  return {
    valid: true,
    facts: {
      kind: 'inclusion',
      index,
      leaf_hash: hash,
      entry: entry ? 'given' : 'carried',
      checkpoint: checkpointFacts(checkpoint),
    },
    statement: `${entry ? 'the entry' : 'the entry that the proof carries'} is leaf ${index} of the log`,
    rows: [['Leaf hash', hash], ...checkpointRows(checkpoint)],
    notes: [
      'Inclusion is not completeness: a chain that was cut short has a valid proof too.',
      'To learn whether a chain is whole and unaltered, run "anchorlog verify".',
    ],
  };
}

/** Verifies a consistency proof, and describes it. @throws if it does not verify. */
export function consistencyReport(text: string, policy: Policy): ProofReport {
  const { older, newer } = verifyConsistencyProof(text, policy);
  return {
    valid: true,
    facts: { kind: 'consistency', older: treeFacts(older), checkpoint: checkpointFacts(newer) },
    statement: `the log at size ${newer.size} holds, unchanged, all that it held at size ${older.size}`,
    rows: [['Old root', toBase64(older.root)], ...checkpointRows(newer)],
    notes: [],
  };
}
