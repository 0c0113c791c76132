import { AnchorlogError, messageOf, quote } from '../../proofs/errors.js';
import type { LocalChain } from './chain/local-chain.js';
import { codeOf, Diverged } from './errors.js';
import { follow, recorderEvent, timeText, type AuditEvent, type Draft } from './events.js';
import type { Remote } from './link/remote.js';
import { Uplink } from './link/uplink.js';
import type { OpenMatters } from './open-matters.js';
import type { RecorderOptions, RecorderStatus, SecurityEvent } from './types.js';

const REWRITE_PAUSE_MS = 1000;
const OVERDUE_CHECK_MS = 1000;

type Failure = NonNullable<RecorderStatus['failure']>;

function aboutObligation(degraded: AuditEvent, type: string, outcome: AuditEvent['outcome']): Draft {
  const { action, obligation } = degraded;
  return { event: { ...follow(degraded, type, outcome), action: { ...action, verb: 'record' }, obligation } };
}

/** Puts records on disk and before the witnesses, and makes an event of each failure to do either. */
export class Journal {
  readonly uplink: Uplink;
  readonly matters: OpenMatters;
  /** Why the log gives no receipt, while it gives none. */
  outage: Failure | undefined;
  readonly #chain: LocalChain;
  readonly #onSecurityEvent: RecorderOptions['onSecurityEvent'];
  /** Records of what has happened already, which the disk refused. They go first when it takes any again. */
  readonly #owed: Draft[] = [];
  #diskFailure: (Failure & { since: string; refused: number }) | undefined;
  #rewrite: NodeJS.Timeout | undefined;
  /** The obligations, and as '' the failures, whose `recording.reconciled` is on its way to the disk. */
  readonly #closing = new Set<string>();
  readonly #writes = new Set<Promise<unknown>>();
  readonly #overdueCheck = setInterval(() => this.noteOverdue(), OVERDUE_CHECK_MS).unref();

  constructor(chain: LocalChain, remote: Remote, matters: OpenMatters, { onSecurityEvent }: RecorderOptions) {
    this.#chain = chain;
    this.matters = matters;
    this.#onSecurityEvent = onSecurityEvent;
    this.uplink = new Uplink(chain, remote, {
      onWitnessed: () => this.#closeMatters(),
      onFailure: (error) => this.noteOutage(error),
    });
    chain.onEntry = (entry) => {
      matters.apply(entry);
      remote.remember(entry);
      if (entry.event?.event_type === 'recording.reconciled') this.#closing.delete(entry.event.action_id ?? '');
    };
  }

  get failure(): Failure | undefined {
    const failure = this.#diskFailure ?? this.outage;
    return failure && { reason: failure.reason, message: failure.message };
  }

  /** For what must not happen unless it is on disk. @returns the last one's position. @throws `file-error` */
  write(...drafts: readonly Draft[]): Promise<number> {
    return this.#track(this.#write(drafts));
  }

  /** For what has happened already. If the disk refuses it, it is written later. @returns whether it is on disk. */
  owe(...drafts: readonly Draft[]): Promise<boolean> {
    this.#owed.push(...drafts);
    return this.write().then(
      () => true,
      () => false,
    );
  }

  /** Resolves once no write is under way. */
  async settled(): Promise<void> {
    while (this.#writes.size > 0) await Promise.allSettled(this.#writes);
  }

  /** One event for each stretch without receipts, and one more if it turns out to be a divergence. */
  noteOutage(error: unknown): void {
    const failure = { reason: codeOf(error), message: messageOf(error) };
    const isNews = !this.outage || (error instanceof Diverged && this.outage.reason !== failure.reason);
    this.outage = failure;
    if (!isNews) return;
    const divergence = error instanceof Diverged ? error.divergence : undefined;
    void this.noteFailure(failure, { divergence });
  }

  async noteFailure({ reason, message }: Failure, details: object = {}): Promise<void> {
    this.alert('recording.failed', `${reason}: ${message}`);
    await this.owe(recorderEvent('failed', this.#chain.name.chain, { reason, ...details }));
  }

  /** One event for each obligation that is open past its deadline. */
  noteOverdue(): void {
    const drafts: Draft[] = [];
    for (const [id, open] of this.matters.obligations) {
      const { owner, deadline } = open.event.obligation!;
      if (open.isOverdue || this.#closing.has(id) || Date.now() <= Date.parse(deadline)) continue;
      open.isOverdue = true;
      drafts.push(aboutObligation(open.event, 'recording.failed', { state: 'failed', reason: 'overdue' }));
      const call = `the call ${id} of ${quote(open.event.action.tool!)}`;
      this.alert('recording.failed', `overdue: ${quote(owner)} was to reconcile ${call} by ${deadline}`);
    }
    if (drafts.length > 0) void this.owe(...drafts);
  }

  alert(type: SecurityEvent['type'], message: string): void {
    // An observer that throws must not stop the recording.
    void (async () => await Promise.resolve(this.#onSecurityEvent?.({ type, message })))().catch(() => undefined);
  }

  /** @throws `file-error` if records of what happened are lost with this process. */
  async stop(): Promise<void> {
    clearInterval(this.#overdueCheck);
    await this.uplink.stop();
    await this.owe();
    await this.settled();
    clearTimeout(this.#rewrite);
    if (!this.#diskFailure) return;
    const lost = `${this.#owed.length + 1} records could not be written: ${this.#diskFailure.message}`;
    throw new AnchorlogError(this.#diskFailure.reason, lost);
  }

  get #unwritten(): string | undefined {
    return this.#diskFailure?.reason;
  }

  #track<T>(write: Promise<T>): Promise<T> {
    const forget = (): void => void this.#writes.delete(write);
    this.#writes.add(write);
    write.then(forget, forget);
    return write;
  }

  async #write(drafts: readonly Draft[]): Promise<number> {
    const [failure, owed] = [this.#diskFailure, this.#owed.splice(0)];
    const { reason, since, refused } = failure ?? {};
    const news = failure ? [recorderEvent('failed', this.#chain.name.chain, { reason, since, refused })] : [];
    if (news.length + owed.length + drafts.length === 0) return this.#chain.length;
    this.#diskFailure = undefined;
    try {
      const position = await this.#chain.append([...news, ...owed, ...drafts]);
      this.uplink.nudge();
      return position;
    } catch (error) {
      this.#owed.push(...owed);
      this.#noteDiskFailure(error, failure, drafts.length > 0 ? 1 : 0);
      throw error;
    } finally {
      await this.#chain.owner.markUnwritten(this.#unwritten);
    }
  }

  #noteDiskFailure(error: unknown, earlier: { since: string; refused: number } | undefined, refused: number): void {
    const [reason, message, meanwhile] = [codeOf(error), messageOf(error), this.#diskFailure];
    if (!earlier && !meanwhile) this.alert('recording.failed', `${reason}: ${message}`);
    const since = earlier?.since ?? meanwhile?.since ?? timeText(Date.now());
    refused += (earlier?.refused ?? 0) + (meanwhile?.refused ?? 0);
    this.#diskFailure = { reason, message, since, refused };
    clearTimeout(this.#rewrite);
    this.#rewrite = setTimeout(() => void this.owe(), REWRITE_PAUSE_MS).unref();
  }

  /** Answers each failure and each finished degraded call that the witnesses have now seen. */
  #closeMatters(): void {
    const { witnessed } = this.uplink;
    const { obligations, actions, failures } = this.matters;
    const drafts: Draft[] = [];
    this.outage = undefined;
    if (failures && failures.last <= witnessed && !this.#closing.has('')) {
      this.#closing.add('');
      drafts.push(recorderEvent('reconciled', this.#chain.name.chain, { since_record: failures.first, witnessed }));
      this.alert('recording.reconciled', `all ${witnessed} records are witnessed`);
    }
    for (const [id, { event, position }] of obligations) {
      if (position > witnessed || actions.has(id) || this.#closing.has(id)) continue;
      this.#closing.add(id);
      const late = Date.now() > Date.parse(event.obligation!.deadline);
      drafts.push(aboutObligation(event, 'recording.reconciled', { state: 'verified', witnessed, late }));
      this.alert('recording.reconciled', `the call ${id} of ${quote(event.action.tool!)} is witnessed`);
    }
    if (drafts.length > 0) void this.owe(...drafts);
  }
}
