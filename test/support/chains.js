import { hash } from 'node:crypto';
import canonicalize from 'canonicalize';

// Builds chains from the specification, without the code under test.

export function aatRecord(sequence, fields = {}) {
  return {
    chain_id: 'ach_1',
    sequence,
    recorded_at: new Date(Date.UTC(2026, 0, 1, 0, 0, sequence)).toISOString(),
    event_type: 'action.completed',
    actor: { type: 'agent', id: 'agt_1' },
    on_behalf_of: { type: 'organization', id: 'org_1' },
    task_id: 'task_1',
    action: { verb: 'read', resource: `order/${sequence}` },
    authority: { policy_id: 'policy.read', policy_version: '1', decision: 'allow' },
    outcome: { state: 'completed' },
    schema_version: 'aat-ref-1',
    ...fields,
  };
}

/** Gives the records valid links and hashes, whatever they had. */
export function linkAat(records, genesis = '0'.repeat(128)) {
  let previous = genesis;
  return records.map((record) => {
    const payload = canonicalize({ ...record, hash: undefined, previous_hash: undefined });
    const linked = { ...record, previous_hash: previous };
    previous = hash('sha512', `TRUNNION-AUDIT-REF-V1\n${previous}\n${payload}`);
    return { ...linked, hash: previous };
  });
}

export function aatChain(length, fields = {}) {
  return linkAat(Array.from({ length }, (_, index) => aatRecord(index + 1, fields)));
}

export function jsonLines(records) {
  return records.map((record) => `${JSON.stringify(record)}\n`).join('');
}
