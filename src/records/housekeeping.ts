import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { messageOf } from '../../proofs/errors.js';
import { formatTime } from '../../proofs/time.js';
import { readRecoveryHistory, type RecoveryEvent } from '../log/admin/recovery-history.js';
import type { DenialRecorder } from './denials.js';
import { eraseExpired, purgeErased } from './erasure.js';
import { addEvent, LOG_ACTOR } from './events.js';
import type { Host } from './host.js';
import { drainOutbox } from './outbox.js';
import { RecordExpiry } from './retention/expiry.js';
import { purgeRemoved } from './retention/purge.js';
import { removeExpired, type RemovalStep } from './retention/removal.js';
import { tenantNames } from './storage/layout.js';

/** How soon to try again while the log takes no writes, because its check at start is not done. */
const RETRY_MS = 250;

/**
 * Runs each tenant's background work: it reports restores, drains the outbox, erases expired content and records, and
 * purges them. That work is found in the store and not kept in memory, so a restart loses none of it.
 */
export class Housekeeping {
  readonly #host: Host;
  readonly #denials: DenialRecorder;
  readonly #logger: Logger;
  readonly #purgeQueue = pLimit(1);
  /** The purge that has not started yet, which all who ask meanwhile share. */
  #nextPurge: { tenants: Set<string>; done: Promise<void> } | undefined;
  #purgeStart: number | undefined;
  readonly #stop = new AbortController();
  readonly #expiry: RecordExpiry;
  /** Each tenant's removal of expired records that is under way. They take turns, one commit at a time. */
  readonly #removals = new Map<string, AsyncGenerator<RemovalStep>>();
  #removing: Promise<void> | undefined;
  #purgingRemoved: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;

  constructor(host: Host, denials: DenialRecorder, logger: Logger) {
    this.#host = host;
    this.#denials = denials;
    this.#logger = logger;
    this.#expiry = new RecordExpiry(host, this.#stop.signal);
  }

  get #stopped(): boolean {
    return this.#stop.signal.aborted;
  }

  /** For how long the purge that is under way has run, or 0 if there is none. */
  get purgingForMs(): number {
    return this.#purgeStart === undefined ? 0 : performance.now() - this.#purgeStart;
  }

  /** Runs a round now, and another `intervalMs` after the end of each. */
  start(intervalMs: number): void {
    if (this.#stopped || this.#host.store.halted.aborted) return;
    const isReady = this.#host.log.hasPassedStartCheck;
    this.#running = (isReady ? this.#maintainTenants() : Promise.resolve([])).then((names) => {
      // A removal or a purge can take hours, and content must go on expiring meanwhile.
      void this.#remove();
      void this.#purgeLoggingErrors(names);
      if (!this.#stopped) this.#timer = setTimeout(() => this.start(intervalMs), isReady ? intervalMs : RETRY_MS);
    });
  }

  /** Call this while the log still takes writes, so that the counts of denials can be stored. */
  async stop(): Promise<void> {
    this.#stop.abort();
    clearTimeout(this.#timer);
    await this.#runLoggingErrors(undefined, () => this.#denials.flush({ all: true }));
  }

  /** Resolves when the current round and all queued purges have ended. */
  async idle(): Promise<void> {
    await this.#running;
    await this.#removing;
    await this.#purgeQueue(() => undefined);
  }

  /** Purges these tenants' erased content from the store's files. Purges run one at a time. */
  purge(names: readonly string[]): Promise<void> {
    if (!this.#nextPurge) {
      const tenants = new Set<string>();
      const done = this.#queuePurge(() => {
        this.#nextPurge = undefined;
        return purgeErased(this.#host.store, tenants, this.#stop.signal);
      });
      this.#nextPurge = { tenants, done };
    }
    for (const name of names) this.#nextPurge.tenants.add(name);
    return this.#nextPurge.done;
  }

  #queuePurge(purge: () => Promise<void>): Promise<void> {
    return this.#purgeQueue(() => {
      this.#purgeStart = performance.now();
      return purge().finally(() => (this.#purgeStart = undefined));
    });
  }

  /** Runs one round, and waits for its removals and its purge. */
  async round(): Promise<void> {
    const names = await this.#maintainTenants();
    await this.#remove();
    await this.#purgeLoggingErrors(names);
  }

  #remove(): Promise<void> {
    return (this.#removing ??= this.#removeInTurns().finally(() => (this.#removing = undefined)));
  }

  async #removeInTurns(): Promise<void> {
    while (this.#removals.size > 0) {
      for (const [tenant, steps] of this.#removals) {
        if (this.#stopped || !this.#host.log.leads) return this.#removals.clear();
        let step: RemovalStep | undefined;
        await this.#runLoggingErrors(tenant, async () => void (step = (await steps.next()).value as typeof step));
        if (!step) this.#removals.delete(tenant);
        else if (step.hasDamage)
          this.#logger.warn({ tenant }, 'records that have expired were already missing or damaged');
      }
    }
  }

  async #purgeLoggingErrors(names: readonly string[]): Promise<void> {
    if (names.length === 0) return;
    const erased = this.purge(names);
    this.#purgingRemoved ??= this.#queuePurge(() =>
      purgeRemoved(this.#host.store, this.#host.now(), this.#stop.signal),
    ).finally(() => (this.#purgingRemoved = undefined));
    await Promise.all([erased, this.#purgingRemoved]).catch((error: unknown) => {
      if (!this.#stopped) this.#logger.error(`erased content is still in the store's files: ${messageOf(error)}`);
    });
  }

  /** @returns the tenants that may have content to purge. */
  async #maintainTenants(): Promise<string[]> {
    const names = new Set<string>();
    await this.#runLoggingErrors(undefined, async () => {
      const recoveries = await readRecoveryHistory(this.#host.store);
      // If several processes share the store, only the leader maintains the tenants. Each flushes its own denials.
      for await (const name of this.#host.log.leads ? tenantNames(this.#host.store) : []) {
        if (this.#stopped) break;
        names.add(name);
        await this.#runLoggingErrors(name, async () => {
          if (!(await this.#maintainTenant(name, recoveries))) names.delete(name);
        });
      }
      await this.#denials.flush();
    });
    return [...names];
  }

  /** @returns whether the tenant hosts records. */
  async #maintainTenant(name: string, recoveries: readonly RecoveryEvent[]): Promise<boolean> {
    const tenant = await this.#host.tenant(name);
    if (!tenant?.isHosting) return false;
    // Add an event for each restore or recovery that the tenant has not been told of.
    if (tenant.state.setbacksNoted < recoveries.length) {
      await this.#host.transact(name, { isInternal: true }, async (transaction) => {
        for (const { time, from, to } of recoveries.slice(transaction.tenant.state.setbacksNoted)) {
          const details = { restored_at: formatTime(time), leaves_kept: from, leaves_recovered: to - from };
          await addEvent(transaction, { type: 'store.restored', actor: LOG_ACTOR, resource: 'store', details });
        }
        transaction.setState({ setbacksNoted: recoveries.length });
      });
      this.#logger.warn({ tenant: name }, 'the store was set back, so records may be lost');
    }
    await drainOutbox(this.#host, name);
    await eraseExpired(this.#host, tenant);
    await this.#runLoggingErrors(name, () => this.#expiry.run(tenant));
    if (!this.#removals.has(name)) this.#removals.set(name, removeExpired(this.#host.store, tenant, this.#host.now));
    return true;
  }

  /** Logs a failure and goes on, so that one tenant's error cannot keep another's content past its retention. */
  #runLoggingErrors(tenant: string | undefined, work: () => Promise<void>): Promise<void> {
    return work().catch((error: unknown) =>
      this.#logger.warn({ tenant }, `housekeeping is put off: ${messageOf(error)}`),
    );
  }
}
