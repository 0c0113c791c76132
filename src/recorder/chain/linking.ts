import { hexToBytes, toHex, utf8ToBytes } from '../../../proofs/encoding.js';
import { contentHash } from '../../../proofs/hosted/content.js';
import { canonicalJson } from '../../../proofs/json/canonical.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import type { JsonRules } from '../../../proofs/profiles/json-profile.js';
import { NO_CONTENT } from '../../../proofs/profiles/nhe.js';
import type { Salts } from '../../../proofs/recorder-note.js';
import { randomHex } from '../digests.js';
import { toRfc3339, type AuditEvent, type PendingEvent, type PendingReasoning, type PendingRecord } from '../events.js';

/** One record of the chain, with the salts and content that are stored beside it. */
export interface Entry {
  /** Counts from 1 in every profile. */
  position: number;
  head: string;
  record: JsonObject;
  /** Absent for a reasoning entry, and for an `nhe-1` action entry whose content is not on this disk. */
  event?: AuditEvent;
  salts?: Salts;
  /** The salt and text that an `nhe-1` entry's `content_hash` commits to. */
  content?: { salt: string; text?: string };
}

export interface ChainName {
  chain: string;
  rules: JsonRules;
  tenant?: string;
}

type Body = Omit<Entry, 'position' | 'head'>;

function aatBody({ event, salts }: PendingEvent, tenant: string | undefined): Body {
  const record = { ...event, ...(tenant && { tenant }), anchorlog_nonce: randomHex(), schema_version: AAT };
  return { record: { recorded_at: toRfc3339(Date.now()), ...record }, event, salts };
}

function nheBody({ requestId, provider, model, tokenCount, mode, text }: PendingReasoning, captureMode: string): Body {
  const [salt, bytes] = [randomHex(), utf8ToBytes(text)];
  const record = {
    request_id: requestId,
    timestamp: toRfc3339(Date.now()).replace('Z', '000000Z'),
    provider,
    model,
    content_hash: mode === 'none' ? NO_CONTENT : contentHash(hexToBytes(salt), bytes),
    token_count: tokenCount,
    byte_count: bytes.length,
    tokenizer_id: null,
    capture_mode: captureMode,
    content_mode: mode,
  };
  return mode === 'none' ? { record } : { record, content: mode === 'full' ? { salt, text } : { salt } };
}

function nheActionBody({ event, salts }: PendingEvent): Body {
  const [provider, model] = [event.release?.adapter ?? null, event.release?.model ?? null];
  const [requestId, text] = [event.request_id ?? event.task_id, canonicalJson(event)];
  return { ...nheBody({ requestId, provider, model, tokenCount: null, mode: 'full', text }, 'action'), event, salts };
}

function buildBody(pending: PendingRecord, { rules, tenant }: ChainName): Body {
  if (!('event' in pending)) return nheBody(pending, 'reasoning');
  return rules.name === AAT ? aatBody(pending, tenant) : nheActionBody(pending);
}

/** Builds the record that follows `last`: numbers it, links it to the hash of `last`, and hashes it. */
export function linkRecord(
  pending: PendingRecord,
  name: ChainName,
  last: Pick<Entry, 'position' | 'head'> | undefined,
): Entry {
  const { chain, rules } = name;
  const { fields } = rules;
  const body = buildBody(pending, name);
  const position = (last?.position ?? 0) + 1;
  const record = {
    [fields.chain]: chain,
    [fields.number]: position - 1 + rules.firstNumber,
    ...body.record,
    [fields.link]: last?.head ?? toHex(rules.genesis(chain)),
  };
  const head = toHex(rules.digest(record));
  return { ...body, position, head, record: { ...record, [fields.hash]: head } };
}
