import { AnchorlogError } from '../../proofs/errors.js';
import type { Salts } from '../../proofs/recorder-note.js';
import { copyAsJson } from './digests.js';
import type { Party } from './types.js';

/**
 * The limit on an event's size. It is well under the limit of a reader of records, so that if a request can be
 * recorded, its outcome can be too.
 */
const MAX_EVENT_CHARACTERS = 64 * 1024;

/** The body of an `aat-ref-1` record, or the content of an `nhe-1` action entry. */
export interface AuditEvent {
  event_type: string;
  /** The same in every event of one call. */
  action_id?: string;
  request_id?: string;
  task_id: string;
  actor: Party;
  on_behalf_of?: Party;
  action: {
    verb: string;
    resource: string;
    tool?: string;
    tool_call_id?: string;
    consequence?: string;
    parameters_digest?: string;
    argument_count?: number;
    argument_bytes?: number;
  };
  authority: {
    decision: string;
    policy_id: string;
    policy_version: string;
    attributes?: Record<string, unknown>;
    expires_at?: string;
  };
  approval?: {
    approval_id: string;
    decision: 'approved';
    approver: Party;
    parameters_digest: string;
    /** Set if the approval is valid only for that task. */
    task_id?: string;
    expires_at?: string;
  };
  lease?: { queued_at: string; expires_at: string };
  obligation?: { owner: string; deadline: string };
  /** Which of this record's own values the recorder keeps, encrypted, and until when. */
  kept_content?: { fields: (keyof Salts)[]; expires_at: string };
  outcome: { state: string; reason?: string; attempt?: number; [detail: string]: unknown };
  evidence_refs?: string[];
  release?: { software?: string; model?: string; policy_bundle?: string; adapter?: string };
}

/** The RFC 8785 form of the values behind an event's digests. */
export type Texts = Partial<Record<keyof Salts, string>>;

/** An event that is not yet in the chain, with the salts of its digests. */
export interface PendingEvent {
  event: AuditEvent;
  /** 128 bits in hex that identify the report which the event comes from. The same report is not written twice. */
  reportKey?: string;
  salts?: Salts;
  /** These reach the disk only encrypted, and only if the recorder keeps content. */
  texts?: Texts;
}

/** A model's reasoning that is not yet in the chain. */
export interface PendingReasoning {
  requestId: string;
  provider: string | null;
  model: string | null;
  tokenCount: number | null;
  mode: 'full' | 'hash-only' | 'none';
  text: string;
}

/** The data for one record, before it is numbered, linked and written. */
export type PendingRecord = PendingEvent | PendingReasoning;

export const NO_POLICY = { decision: 'allow', policy_id: 'none', policy_version: 'none' };

/** Copies an event as plain JSON. @throws `bad-argument` if it is not plain JSON, or is too large to record. */
export function copyRecordable(event: AuditEvent): AuditEvent {
  const text = JSON.stringify(copyAsJson(event));
  // The text is parsed again, so that an `ExactNumber` is hashed as it will be written.
  if (text.length <= MAX_EVENT_CHARACTERS) return JSON.parse(text) as AuditEvent;
  throw new AnchorlogError('bad-argument', `an event may have at most ${MAX_EVENT_CHARACTERS} characters`);
}

/** Builds an event about the recording itself, not about a call. */
export function recorderEvent(type: 'failed' | 'reconciled', chain: string, details: object): PendingEvent {
  const event = {
    event_type: `recording.${type}`,
    task_id: 'recording',
    actor: { type: 'service', id: 'anchorlog-recorder' },
    action: { verb: 'record', resource: `chain/${chain}` },
    authority: NO_POLICY,
    outcome: { state: type === 'failed' ? 'failed' : 'completed', ...details },
  };
  return { event };
}

/** Builds a later event of the same call, by copying an earlier one without the fields that are its alone. */
export function nextEvent(earlier: AuditEvent, type: string, outcome: AuditEvent['outcome']): AuditEvent {
  const { attempt } = earlier.outcome;
  const own = { lease: undefined, obligation: undefined, kept_content: undefined };
  return { ...earlier, ...own, event_type: type, outcome: { attempt, ...outcome } };
}

export function toRfc3339(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}
