import type { Entry } from './chain/linking.js';
import type { AuditEvent, PendingEvent } from './events.js';
import { authorityExpiry } from './requests.js';

const FINAL_EVENTS = ['action.completed', 'action.failed', 'action.denied', 'action.expired'];
/** Expired approvals are kept until there are this many, so that a call that uses one is told that it expired. */
const MIN_APPROVALS_TO_SWEEP = 1000;

type Entries<Of> = Of extends Map<infer Key, infer Value> ? [Key, Value][] : Of;
/** The state as plain JSON. */
export type SavedPending = {
  [Name in 'approvals' | 'actions' | 'obligations' | 'failures']: Entries<PendingActions[Name]>;
};

/**
 * The approvals, calls, obligations and failures that the chain leaves open. This state is derived from the records
 * alone, so replaying them rebuilds all of it.
 */
export class PendingActions {
  /** Approvals that are granted and not yet used, by approval ID. */
  readonly approvals: Map<string, PendingEvent>;
  /** Calls with no outcome yet, by action ID: the latest event of each, and the salt of its parameters. */
  readonly actions: Map<string, PendingEvent & { position: number }>;
  /** Degraded calls that are not yet reconciled, by action ID, with the position of the call's latest record. */
  readonly obligations: Map<string, { event: AuditEvent; position: number; isOverdue: boolean }>;
  /** The positions of the first and last `recording.failed` events that no `recording.reconciled` has closed. */
  failures: { first: number; last: number } | undefined;
  #sweepAt = MIN_APPROVALS_TO_SWEEP;

  constructor(saved?: SavedPending) {
    const { approvals, actions, obligations, failures } = structuredClone(saved) ?? {};
    this.approvals = new Map(approvals);
    this.actions = new Map(actions);
    this.obligations = new Map(obligations);
    this.failures = failures;
  }

  save(): SavedPending {
    const { approvals, actions, obligations, failures } = this;
    return { approvals: [...approvals], actions: [...actions], obligations: [...obligations], failures };
  }

  /** Updates the state with the next record of the chain. */
  apply({ event, salts, position }: Omit<Entry, 'record'>): void {
    if (!event) return;
    const { event_type: type, action_id: id, approval } = event;
    if (approval && type === 'approval.resolved') {
      if (approval.decision === 'approved' && salts) this.approvals.set(approval.approval_id, { event, salts });
      if (this.approvals.size >= this.#sweepAt) this.forgetExpired();
    } else if (approval) this.approvals.delete(approval.approval_id);

    if (id === undefined) {
      if (type === 'recording.failed') this.failures = { first: this.failures?.first ?? position, last: position };
      const reconciledUpTo = type === 'recording.reconciled' ? Number(event.outcome.witnessed) : 0;
      if (this.failures && reconciledUpTo >= this.failures.last) this.failures = undefined;
      return;
    }

    const obligation = type === 'recording.degraded' ? { event, isOverdue: false } : this.obligations.get(id);
    if (type === 'recording.reconciled') this.obligations.delete(id);
    else if (obligation)
      this.obligations.set(id, {
        ...obligation,
        position,
        isOverdue: obligation.isOverdue || type === 'recording.failed',
      });

    if (FINAL_EVENTS.includes(type)) this.actions.delete(id);
    // Input changes nothing about a call that a restart must know.
    else if (type.startsWith('action.') && type !== 'action.continued') {
      this.actions.set(id, { event, position, salts: salts ?? this.actions.get(id)?.salts });
    }
  }

  /** Whether a record that was applied must be replayed to rebuild this state. An expired approval need not be. */
  dependsOn({ event, position }: Omit<Entry, 'record'>): boolean {
    if (!event) return false;
    const { event_type: type, action_id: id, approval } = event;
    if (approval && type === 'approval.resolved')
      return this.approvals.has(approval.approval_id) && authorityExpiry(event) > Date.now();
    if (id !== undefined) return this.actions.has(id) || this.obligations.has(id);
    return position === this.failures?.first || position === this.failures?.last;
  }

  queued(): (PendingEvent & { position: number })[] {
    return [...this.actions.values()].filter(({ event }) => event.event_type === 'action.queued');
  }

  forgetExpired(): void {
    for (const [id, { event }] of this.approvals) if (authorityExpiry(event) <= Date.now()) this.approvals.delete(id);
    this.#sweepAt = Math.max(MIN_APPROVALS_TO_SWEEP, 2 * this.approvals.size);
  }
}
