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

const NHE_FIELDS = [
  'entry_index',
  'request_id',
  'timestamp',
  'subject_id',
  'provider',
  'model',
  'content_hash',
  'token_count',
  'byte_count',
  'tokenizer_id',
  'capture_mode',
  'content_mode',
  'prev_hash',
];

function canonHash(values) {
  const parts = values.map((value) => {
    if (value === null) return Buffer.alloc(8, 0xff);
    const text = Buffer.from(String(value));
    const length = Buffer.alloc(8);
    length.writeBigUInt64BE(BigInt(text.length));
    return Buffer.concat([length, text]);
  });
  return hash('sha256', Buffer.concat(parts));
}

/** `index` counts from 0, as `entry_index` does. */
export function nheEntry(index, fields = {}) {
  const content = `thought ${index}`;
  return {
    entry_index: index,
    request_id: `req_${index}`,
    timestamp: new Date(Date.UTC(2026, 0, 1, 0, 0, index + 1)).toISOString().replace('Z', '000000Z'),
    subject_id: 'nhe_1',
    provider: 'provider',
    model: 'model-1',
    content_hash: hash('sha256', content),
    token_count: 2,
    byte_count: content.length,
    tokenizer_id: null,
    capture_mode: 'reasoning',
    content_mode: 'hash-only',
    ...fields,
  };
}

/** Gives the entries valid links and hashes, whatever they had. */
export function linkNhe(entries, genesis = canonHash([entries[0]?.subject_id])) {
  let previous = genesis;
  return entries.map((entry) => {
    const linked = { ...entry, prev_hash: previous };
    previous = canonHash(NHE_FIELDS.map((name) => linked[name]));
    return { ...linked, entry_hash: previous };
  });
}

export function nheChain(length, fields = {}) {
  return linkNhe(Array.from({ length }, (_, index) => nheEntry(index, fields)));
}

/** The head in hex after each line. A line is text or bytes, without its line end. */
export function lineHeads(lines) {
  let head = hash('sha256', 'anchorlog/lines/v1\n', 'buffer');
  return lines.map((line) => {
    head = hash('sha256', Buffer.concat([head, hash('sha256', line, 'buffer')]), 'buffer');
    return head.toString('hex');
  });
}
