import type { Entry } from './chain/linking.js';
import type { AuditEvent, EventDraft } from './events.js';
import { endOfAuthority } from './requests.js';

const ENDINGS = ['action.completed', 'action.failed', 'action.denied', 'action.expired'];
/** Up to this many approvals, an expired one is kept, so that its call is told why it is refused. */
const FEW_APPROVALS = 1000;

/** What the chain leaves open. It follows from the records alone, so a restart forgets none of it. */
export class OpenMatters {
  /** Granted and not used, by their ID. */
  readonly approvals = new Map<string, EventDraft>();
  /** Calls with no outcome yet, by their ID: the latest event of each, and the salt of its parameters. */
  readonly actions = new Map<string, EventDraft & { position: number }>();
  /** Degraded calls that are not reconciled, by their ID, with the position of the call's latest record. */
  readonly obligations = new Map<string, { event: AuditEvent; position: number; isOverdue: boolean }>();
  /** Where the first `recording.failed` stands that no `recording.reconciled` has answered, and the latest. */
  failures: { first: number; last: number } | undefined;
  #sweepAt = FEW_APPROVALS;

  apply({ event, salts, position }: Entry): void {
    if (!event) return;
    const { event_type: type, action_id: id, approval } = event;
    if (approval && type === 'approval.resolved') {
      if (approval.decision === 'approved' && salts) this.approvals.set(approval.approval_id, { event, salts });
      if (this.approvals.size >= this.#sweepAt) this.#forgetExpired();
    } else if (approval) this.approvals.delete(approval.approval_id);

    if (id === undefined) {
      if (type === 'recording.failed') this.failures = { first: this.failures?.first ?? position, last: position };
      const through = type === 'recording.reconciled' ? Number(event.outcome.witnessed) : 0;
      if (this.failures && through >= this.failures.last) this.failures = undefined;
      return;
    }

    const open = type === 'recording.degraded' ? { event, isOverdue: false } : this.obligations.get(id);
    if (type === 'recording.reconciled') this.obligations.delete(id);
    else if (open)
      this.obligations.set(id, { ...open, position, isOverdue: open.isOverdue || type === 'recording.failed' });

    if (ENDINGS.includes(type)) this.actions.delete(id);
    else if (type.startsWith('action.')) {
      this.actions.set(id, { event, position, salts: salts ?? this.actions.get(id)?.salts });
    }
  }

  queued(): (EventDraft & { position: number })[] {
    return [...this.actions.values()].filter(({ event }) => event.event_type === 'action.queued');
  }

  #forgetExpired(): void {
    for (const [id, { event }] of this.approvals) if (endOfAuthority(event) <= Date.now()) this.approvals.delete(id);
    this.#sweepAt = Math.max(FEW_APPROVALS, 2 * this.approvals.size);
  }
}
