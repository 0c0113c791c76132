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
import { tenantNames } from './storage/layout.js';
import type { Tenant } from './tenant.js';

/** How soon to try again while the log takes no writes, because its check at start is not done. */
const RETRY_MS = 250;

/**
 * Runs each tenant's background work: it reports restores, drains the outbox, erases expired content and purges it.
 * That work is found in the store and not kept in memory, so a restart loses none of it.
 */
export class Housekeeping {
  readonly #host: Host;
  readonly #denials: DenialRecorder;
  readonly #logger: Logger;
  readonly #purgeQueue = pLimit(1);
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;
  #stopped = false;

  constructor(host: Host, denials: DenialRecorder, logger: Logger) {
    this.#host = host;
    this.#denials = denials;
    this.#logger = logger;
  }

  /** Runs a round now, and another `intervalMs` after the end of each. */
  start(intervalMs: number): void {
    if (this.#stopped || this.#host.store.halted.aborted) return;
    const isReady = this.#host.log.hasPassedStartCheck;
    this.#running = (isReady ? this.round() : Promise.resolve()).then(() => {
      if (!this.#stopped) this.#timer = setTimeout(() => this.start(intervalMs), isReady ? intervalMs : RETRY_MS);
    });
  }

  /** Call this while the log still takes writes, so that the counts of denials can be stored. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#runLoggingErrors(undefined, () => this.#denials.flush({ all: true }));
  }

  /** Resolves when the current round and all queued purges have ended. */
  async idle(): Promise<void> {
    await this.#running;
    await this.#purgeQueue(() => undefined);
  }

  /** Purges the tenant's erased content from the store's files. Purges run one at a time. */
  purge(tenant: Tenant): Promise<void> {
    return this.#purgeQueue(purgeErased, this.#host.store, tenant.layout);
  }

  round(): Promise<void> {
    return this.#runLoggingErrors(undefined, async () => {
      const recoveries = await readRecoveryHistory(this.#host.store);
      // If several processes share the store, only the leader maintains the tenants. Each flushes its own denials.
      for await (const name of this.#host.log.leads ? tenantNames(this.#host.store) : []) {
        if (!this.#stopped) await this.#runLoggingErrors(name, () => this.#maintainTenant(name, recoveries));
      }
      await this.#denials.flush();
    });
  }

  async #maintainTenant(name: string, recoveries: readonly RecoveryEvent[]): Promise<void> {
    const tenant = await this.#host.tenant(name);
    if (!tenant?.isHosting) return;
    // Add an event for each restore or recovery that the tenant has not been told of.
    if (tenant.state.setbacksNoted < recoveries.length) {
      await this.#host.transact(name, { isInternal: true }, async (transaction) => {
        for (const { time, from, to } of recoveries.slice(transaction.tenant.state.setbacksNoted)) {
          const details = { restored_at: formatTime(time), leaves_kept: from, leaves_recovered: to - from };
          await addEvent(transaction, { type: 'store.restored', actor: LOG_ACTOR, resource: 'store', details });
        }
        transaction.setState({ setbacksNoted: recoveries.length });
      });
      this.#logger.warn(
        { tenant: name },
        'the store was set back: records may be lost, and erased content and revoked tokens may be back',
      );
    }
    await drainOutbox(this.#host, name);
    await eraseExpired(this.#host, tenant);
    await this.purge(tenant);
  }

  /** Logs a failure and goes on, so that one tenant's error cannot keep another's content past its retention. */
  #runLoggingErrors(tenant: string | undefined, work: () => Promise<void>): Promise<void> {
    return work().catch((error: unknown) =>
      this.#logger.warn({ tenant }, `housekeeping is put off: ${messageOf(error)}`),
    );
  }
}
