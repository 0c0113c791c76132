import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { messageOf } from '../../proofs/errors.js';
import { formatTime } from '../../proofs/time.js';
import { readSetbacks, type Setback } from '../log/admin/recovery-history.js';
import type { Denials } from './denials.js';
import { eraseExpired, purgeErased } from './erasure.js';
import { addEvent, THE_LOG } from './events.js';
import type { Host } from './host.js';
import { drainOutbox } from './outbox.js';
import { tenantNames } from './storage/layout.js';
import type { Tenant } from './tenant.js';

/** How soon to try again while the log takes no writes. */
const RETRY_MS = 250;

/** What is done for each tenant without being asked. It keeps no list of its own: all that is owed is in the store. */
export class Housekeeping {
  readonly #host: Host;
  readonly #denials: Denials;
  readonly #logger: Logger;
  readonly #onePurge = pLimit(1);
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;
  #stopped = false;

  constructor(host: Host, denials: Denials, logger: Logger) {
    this.#host = host;
    this.#denials = denials;
    this.#logger = logger;
  }

  start(intervalMs: number): void {
    if (this.#stopped || this.#host.store.halted.aborted) return;
    const isReady = this.#host.log.isCleared;
    this.#running = (isReady ? this.round() : Promise.resolve()).then(() => {
      if (!this.#stopped) this.#timer = setTimeout(() => this.start(intervalMs), isReady ? intervalMs : RETRY_MS);
    });
  }

  /** Call while the log still takes writes, so that the count of denials is not lost. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#attempt(undefined, () => this.#denials.settle({ all: true }));
  }

  async idle(): Promise<void> {
    await this.#running;
    await this.#onePurge(() => undefined);
  }

  purge(tenant: Tenant): Promise<void> {
    return this.#onePurge(purgeErased, this.#host.store, tenant.layout);
  }

  round(): Promise<void> {
    return this.#attempt(undefined, async () => {
      const setbacks = await readSetbacks(this.#host.store);
      // Of several processes one tends the tenants, and each counts its own denials.
      for await (const name of this.#host.log.leads ? tenantNames(this.#host.store) : []) {
        if (!this.#stopped) await this.#attempt(name, () => this.#tend(name, setbacks));
      }
      await this.#denials.settle();
    });
  }

  async #tend(name: string, setbacks: readonly Setback[]): Promise<void> {
    const tenant = await this.#host.tenant(name);
    if (!tenant?.isHosting) return;
    if (tenant.state.setbacksNoted < setbacks.length) {
      await this.#host.transact(name, { isOwn: true }, async (ledger) => {
        for (const { time, from, to } of setbacks.slice(ledger.tenant.state.setbacksNoted)) {
          const details = { restored_at: formatTime(time), leaves_kept: from, leaves_recovered: to - from };
          await addEvent(ledger, { type: 'store.restored', actor: THE_LOG, resource: 'store', details });
        }
        ledger.setState({ setbacksNoted: setbacks.length });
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

  /** One tenant's trouble must not keep another's content past its time. */
  #attempt(tenant: string | undefined, work: () => Promise<void>): Promise<void> {
    return work().catch((error: unknown) =>
      this.#logger.warn({ tenant }, `housekeeping is put off: ${messageOf(error)}`),
    );
  }
}
