import { AnchorlogError, messageOf, quote } from '../../proofs/errors.js';
import { AAT } from '../../proofs/profiles/aat.js';
import type { LocalChain } from './chain/local-chain.js';
import { Diverged, errorCode } from './errors.js';
import { nextEvent, recorderEvent, toRfc3339, type AuditEvent, type PendingRecord } from './events.js';
import { HandOverTimer } from './link/hand-over-timer.js';
import type { RemoteChain } from './link/remote-chain.js';
import { Uplink } from './link/uplink.js';
import type { PendingActions } from './pending-actions.js';
import type { RecorderOptions, RecorderStatus, SecurityEvent } from './types.js';

const WRITE_RETRY_MS = 1000;
const OVERDUE_CHECK_MS = 1000;

type Failure = NonNullable<RecorderStatus['failure']>;

function obligationEvent(degraded: AuditEvent, type: string, outcome: AuditEvent['outcome']): PendingRecord {
  const { action, obligation } = degraded;
  return { event: { ...nextEvent(degraded, type, outcome), action: { ...action, verb: 'record' }, obligation } };
}

/**
 * Writes records to the chain file and has the uplink send them to the log. Each failure of the disk or of the log
 * becomes a `recording.failed` event, and each recovery a `recording.reconciled`.
 */
export class Journal {
  readonly uplink: Uplink;
  readonly pendingActions: PendingActions;
  /** The reason why the log is giving no receipts, or undefined if it is giving them. */
  outage: Failure | undefined;
  readonly #chain: LocalChain;
  readonly #handOver: HandOverTimer | undefined;
  readonly #onSecurityEvent: RecorderOptions['onSecurityEvent'];
  /** Records of things that have already happened, waiting for the disk to take them. They lead the next write. */
  readonly #backlog: PendingRecord[] = [];
  #diskFailure: (Failure & { since: string; refused: number }) | undefined;
  #retryTimer: NodeJS.Timeout | undefined;
  /**
   * The action IDs of obligations whose `recording.reconciled` is being written, so that it is not written twice. The
   * key '' stands for the `recording.reconciled` that closes the failures.
   */
  readonly #reconciling = new Set<string>();
  readonly #writes = new Set<Promise<unknown>>();
  readonly #overdueCheck = setInterval(() => this.noteOverdue(), OVERDUE_CHECK_MS).unref();

  constructor(
    chain: LocalChain,
    remote: RemoteChain,
    pendingActions: PendingActions,
    { onSecurityEvent, log }: RecorderOptions,
  ) {
    this.#chain = chain;
    this.pendingActions = pendingActions;
    this.#onSecurityEvent = onSecurityEvent;
    // Only `nhe-1` entries have content beside them.
    if (log.hosted && chain.name.rules.name !== AAT) {
      this.#handOver = new HandOverTimer(chain, (error) =>
        this.alert(
          'recording.failed',
          `${errorCode(error)}: hosted content is still on this disk: ${messageOf(error)}`,
        ),
      );
    }
    this.uplink = new Uplink(chain, remote, {
      onWitnessed: () => {
        this.#recordReconciled();
        this.#handOver?.onWitnessed(this.uplink.witnessed);
      },
      onFailure: (error) => this.noteOutage(error),
    });
    chain.onEntry = (entry) => {
      pendingActions.apply(entry);
      remote.remember(entry);
      if (entry.event?.event_type === 'recording.reconciled') this.#reconciling.delete(entry.event.action_id ?? '');
    };
  }

  get failure(): Failure | undefined {
    const failure = this.#diskFailure ?? this.outage;
    return failure && { reason: failure.reason, message: failure.message };
  }

  /**
   * Writes records of something that must not happen unless they are on disk.
   * @returns the position of the last record.
   * @throws `file-error`
   */
  write(...records: readonly PendingRecord[]): Promise<number> {
    return this.#track(this.#write(records));
  }

  /**
   * Writes records of something that has already happened. If the disk refuses them, they are kept in memory and
   * written later. With no arguments, it retries those that are waiting.
   * @returns whether they are on disk now.
   */
  writeEventually(...records: readonly PendingRecord[]): Promise<boolean> {
    this.#backlog.push(...records);
    return this.write().then(
      () => true,
      () => false,
    );
  }

  /** Resolves once no write is under way. */
  async waitForWrites(): Promise<void> {
    while (this.#writes.size > 0) await Promise.allSettled(this.#writes);
  }

  /** Notes that the log gave no receipt. An outage gets one event, and a second if it turns out to be a divergence. */
  noteOutage(error: unknown): void {
    const failure = { reason: errorCode(error), message: messageOf(error) };
    const isNewFailure = !this.outage || (error instanceof Diverged && this.outage.reason !== failure.reason);
    this.outage = failure;
    if (!isNewFailure) return;
    const divergence = error instanceof Diverged ? error.divergence : undefined;
    void this.noteFailure(failure, { divergence });
  }

  async noteFailure({ reason, message }: Failure, details: object = {}): Promise<void> {
    this.alert('recording.failed', `${reason}: ${message}`);
    await this.writeEventually(recorderEvent('failed', this.#chain.name.chain, { reason, ...details }));
  }

  /** Records one `recording.failed` event for each obligation that has newly passed its deadline. */
  noteOverdue(): void {
    const records: PendingRecord[] = [];
    for (const [id, pending] of this.pendingActions.obligations) {
      const { owner, deadline } = pending.event.obligation!;
      if (pending.isOverdue || this.#reconciling.has(id) || Date.now() <= Date.parse(deadline)) continue;
      pending.isOverdue = true;
      records.push(obligationEvent(pending.event, 'recording.failed', { state: 'failed', reason: 'overdue' }));
      const call = `the call ${id} of ${quote(pending.event.action.tool!)}`;
      this.alert('recording.failed', `overdue: ${quote(owner)} was to reconcile ${call} by ${deadline}`);
    }
    if (records.length > 0) void this.writeEventually(...records);
  }

  alert(type: SecurityEvent['type'], message: string): void {
    // The callback's errors are ignored, whether thrown or rejected, because they must not stop the recording.
    void (async () => await Promise.resolve(this.#onSecurityEvent?.({ type, message })))().catch(() => undefined);
  }

  /**
   * Stops sending, and tries once more to write the backlog.
   * @throws `file-error` if records remain unwritten, and so are lost with this process.
   */
  async stop(): Promise<void> {
    clearInterval(this.#overdueCheck);
    await this.uplink.stop();
    await this.writeEventually();
    await this.waitForWrites();
    await this.#handOver?.stop();
    clearTimeout(this.#retryTimer);
    if (!this.#diskFailure) return;
    const lost = `${this.#backlog.length + 1} records could not be written: ${this.#diskFailure.message}`;
    throw new AnchorlogError(this.#diskFailure.reason, lost);
  }

  get #diskFailureReason(): string | undefined {
    return this.#diskFailure?.reason;
  }

  #track<T>(write: Promise<T>): Promise<T> {
    const forget = (): void => void this.#writes.delete(write);
    this.#writes.add(write);
    write.then(forget, forget);
    return write;
  }

  /** Appends, in one write, an event for the last disk failure, then the backlog, then the new records. */
  async #write(records: readonly PendingRecord[]): Promise<number> {
    const failure = this.#diskFailure;
    const backlog = this.#backlog.splice(0);
    const { reason, since, refused } = failure ?? {};
    const failureEvents = failure ? [recorderEvent('failed', this.#chain.name.chain, { reason, since, refused })] : [];
    if (failureEvents.length + backlog.length + records.length === 0) return this.#chain.length;
    this.#diskFailure = undefined;
    try {
      const position = await this.#chain.append([...failureEvents, ...backlog, ...records]);
      this.uplink.sendUnlessBackingOff();
      return position;
    } catch (error) {
      this.#backlog.push(...backlog);
      this.#noteDiskFailure(error, failure, records.length > 0 ? 1 : 0);
      throw error;
    } finally {
      await this.#chain.owner.markUnwritten(this.#diskFailureReason);
    }
  }

  /** Merges a failed write into the current disk failure, and schedules a retry. */
  #noteDiskFailure(error: unknown, earlier: { since: string; refused: number } | undefined, refused: number): void {
    const reason = errorCode(error);
    const message = messageOf(error);
    // Another write may have failed while this one was under way.
    const concurrent = this.#diskFailure;
    if (!earlier && !concurrent) this.alert('recording.failed', `${reason}: ${message}`);
    const since = earlier?.since ?? concurrent?.since ?? toRfc3339(Date.now());
    refused += (earlier?.refused ?? 0) + (concurrent?.refused ?? 0);
    this.#diskFailure = { reason, message, since, refused };
    clearTimeout(this.#retryTimer);
    this.#retryTimer = setTimeout(() => void this.writeEventually(), WRITE_RETRY_MS).unref();
  }

  /** Writes `recording.reconciled` for the failures and the finished degraded calls that are now witnessed. */
  #recordReconciled(): void {
    const { witnessed } = this.uplink;
    const { obligations, actions, failures } = this.pendingActions;
    const records: PendingRecord[] = [];
    this.outage = undefined;
    if (failures && failures.last <= witnessed && !this.#reconciling.has('')) {
      this.#reconciling.add('');
      records.push(recorderEvent('reconciled', this.#chain.name.chain, { since_record: failures.first, witnessed }));
      this.alert('recording.reconciled', `all ${witnessed} records are witnessed`);
    }
    for (const [id, { event, position }] of obligations) {
      if (position > witnessed || actions.has(id) || this.#reconciling.has(id)) continue;
      this.#reconciling.add(id);
      const late = Date.now() > Date.parse(event.obligation!.deadline);
      records.push(obligationEvent(event, 'recording.reconciled', { state: 'verified', witnessed, late }));
      this.alert('recording.reconciled', `the call ${id} of ${quote(event.action.tool!)} is witnessed`);
    }
    if (records.length > 0) void this.writeEventually(...records);
  }
}
