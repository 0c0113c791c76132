import { toHex } from '../../proofs/encoding.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import { AAT, AAT_GENESIS, aatDigest } from '../../proofs/profiles/aat.js';

export type SampleRecord = JsonObject & { previous_hash: string; hash: string };

const STEPS = [
  ['task.started', 'open', 'ticket/1', 'allow', 'accepted'],
  ['action.requested', 'refund', 'order/1', 'allow', 'requested'],
  ['action.denied', 'export', 'customers/all', 'deny', 'denied'],
  ['action.completed', 'refund', 'order/1', 'allow', 'completed'],
  ['action.completed', 'send', 'message/1', 'allow', 'completed'],
  ['task.completed', 'close', 'ticket/1', 'allow', 'completed'],
] as const;

/** Numbers the records from 1, and recomputes every link and hash. */
export function relink(records: readonly JsonObject[]): SampleRecord[] {
  let previous = AAT_GENESIS;
  return records.map((record, index) => {
    const placed = { ...record, sequence: index + 1, previous_hash: previous };
    previous = toHex(aatDigest(placed));
    return { ...placed, hash: previous };
  });
}

/** Six made-up records. The third is a denial, which the tests tamper with. */
export function sampleChain(tenant: string, chain: string): SampleRecord[] {
  const recorded_at = new Date().toISOString();
  return relink(
    STEPS.map(([event_type, verb, resource, decision, state]) => ({
      chain_id: chain,
      tenant,
      recorded_at,
      event_type,
      task_id: 'task_1',
      actor: { type: 'agent', id: 'agt_1' },
      on_behalf_of: { type: 'organization', id: 'org_1' },
      action: { verb, resource },
      authority: { policy_id: 'support', policy_version: '1', decision },
      outcome: { state },
      schema_version: AAT,
    })),
  );
}

export function jsonLines(records: readonly JsonObject[]): string {
  return records.map((record) => `${JSON.stringify(record)}\n`).join('');
}
