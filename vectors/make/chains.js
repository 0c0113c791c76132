import { hash } from 'node:crypto';
import { uint64 } from '../../dist/proofs/encoding.js';
import { AAT_GENESIS, aatDigest } from '../../dist/proofs/profiles/aat.js';
import { hex, sha256 } from './cases.js';

/** 2026-09-21T09:00:00Z. Every time in the vectors counts from here. */
export const START = 1_789_981_200;

export const jsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');

export function linkAat(records, previous = AAT_GENESIS) {
  return records.map((record) => {
    const linked = { ...record, previous_hash: previous };
    previous = hex(aatDigest(linked));
    return { ...linked, hash: previous };
  });
}

export const renumber = (records) => records.map((record, index) => ({ ...record, sequence: index + 1 }));

const STEPS = [
  ['task.started', 'open', 'ticket/881', 'allow', 'accepted'],
  ['action.requested', 'refund', 'order/5531', 'allow', 'requested'],
  ['action.denied', 'export', 'customers/all', 'deny', 'denied'],
  ['action.completed', 'refund', 'order/5531', 'allow', 'completed'],
  ['action.completed', 'send', 'message/881', 'allow', 'completed'],
  ['task.completed', 'close', 'ticket/881', 'allow', 'completed'],
];

export const ORIGINAL = linkAat(
  STEPS.map(([event_type, verb, resource, decision, state], index) => ({
    chain_id: 'ach_1',
    sequence: index + 1,
    tenant: 'acme',
    recorded_at: new Date((START + index) * 1000).toISOString(),
    event_type,
    actor: { type: 'agent', id: 'agt_1' },
    on_behalf_of: { type: 'organization', id: 'org_1' },
    task_id: 'task_881',
    action: { verb, resource },
    authority: { policy_id: 'support', policy_version: '4', decision },
    outcome: { state },
    schema_version: 'aat-ref-1',
  })),
);

/** The same work, by a writer that never recorded the denied export. */
export const WITH_OMISSION = linkAat(
  renumber(ORIGINAL.toSpliced(2, 1)).map((record) => ({ ...record, chain_id: 'ach_2' })),
);

function hashCanon(values) {
  const field = (bytes) => [uint64(bytes.length), bytes];
  const parts = values.flatMap((value) => (value === null ? [Buffer.alloc(8, 0xff)] : field(Buffer.from(`${value}`))));
  return hex(sha256(...parts));
}

/** The entries' fields must be in the order in which they are hashed. */
export function linkNhe(entries, previous = hashCanon([entries[0].subject_id])) {
  return entries.map((entry) => {
    const linked = { ...entry, prev_hash: previous };
    delete linked.entry_hash;
    previous = hashCanon(Object.values(linked));
    return { ...linked, entry_hash: previous };
  });
}

export const ENTRIES = linkNhe(
  ['reasoning', 'action'].map((capture_mode, index) => ({
    entry_index: index,
    request_id: 'req_1',
    timestamp: `2026-09-21T09:00:00.00000000${index}Z`,
    subject_id: 'agent/β',
    provider: index === 0 ? 'example' : null,
    model: index === 0 ? 'model-1' : null,
    content_hash: index === 0 ? hash('sha256', 'a thought') : '0'.repeat(64),
    token_count: index === 0 ? 2 : null,
    byte_count: 9,
    tokenizer_id: index === 0 ? '' : null,
    capture_mode,
    content_mode: index === 0 ? 'hash-only' : 'none',
  })),
);

export const LINES = ['started', '', 'stöpped'];

export function lineHeads(lines, head = sha256('anchorlog/lines/v1\n')) {
  return lines.map((line) => hex((head = sha256(head, sha256(line)))));
}
