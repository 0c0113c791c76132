import { AnchorlogError } from '../../proofs/errors.js';
import type { Salts } from '../../proofs/recorder-note.js';
import { copyAsJson } from './digests.js';
import type { Party } from './types.js';

/** Well under what a reader of records takes, so that no outcome is too large where its request was not. */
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
    /** Set if it is good for that task alone. */
    task_id?: string;
    expires_at?: string;
  };
  lease?: { queued_at: string; expires_at: string };
  obligation?: { owner: string; deadline: string };
  outcome: { state: string; reason?: string; attempt?: number; [detail: string]: unknown };
  evidence_refs?: string[];
  release?: { software?: string; model?: string; policy_bundle?: string; adapter?: string };
}

export interface EventDraft {
  event: AuditEvent;
  salts?: Salts;
}

export interface ReasoningDraft {
  requestId: string;
  provider: string | null;
  model: string | null;
  tokenCount: number | null;
  mode: 'full' | 'hash-only' | 'none';
  text: string;
}

/** What is to become one record. */
export type Draft = EventDraft | ReasoningDraft;

export const NO_POLICY = { decision: 'allow', policy_id: 'none', policy_version: 'none' };

/** @throws `bad-argument` for an event that no chain could hold. */
export function recordable(event: AuditEvent): AuditEvent {
  const copy = copyAsJson(event);
  if (JSON.stringify(copy).length <= MAX_EVENT_CHARACTERS) return copy;
  throw new AnchorlogError('bad-argument', `an event may have at most ${MAX_EVENT_CHARACTERS} characters`);
}

/** An event about the recording itself. */
export function recorderEvent(type: 'failed' | 'reconciled', chain: string, details: object): EventDraft {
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

/** A further event of the same call. */
export function follow(earlier: AuditEvent, type: string, outcome: AuditEvent['outcome']): AuditEvent {
  const { attempt } = earlier.outcome;
  return { ...earlier, lease: undefined, obligation: undefined, event_type: type, outcome: { attempt, ...outcome } };
}

export function timeText(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}
