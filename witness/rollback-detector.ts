import { StoreUnavailable, type SharedAccess } from '../src/store/store.js';
import { pause } from '../src/time/pause.js';
import type { LogRegistry } from './registry.js';

const POLL_MS = 250;
const QUIET_MS = 2000;

/**
 * Detects that a witness's shared database has lost commits. Failover to a lagging replica loses cosigned checkpoints,
 * and only a witness process that stayed up can detect this. So every process polls the database. After the database
 * restarts, each also refuses requests for a while, which gives a process that saw more commits time to mark the store.
 */
export class RollbackDetector {
  readonly #shared: SharedAccess;
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;
  #generation: string;
  #quietUntil = 0;

  constructor(shared: SharedAccess, registry: LogRegistry) {
    this.#shared = shared;
    this.#generation = shared.generation;
    this.#running = this.#run(registry);
  }

  /**
   * Polls the database. Requests wait for this before they are handled.
   * @throws `StoreUnavailable` during the quiet period after a restart.
   */
  readonly poll = async (): Promise<void> => {
    await this.#shared.poll();
    if (this.#shared.generation !== this.#generation) this.#quietUntil = performance.now() + QUIET_MS;
    this.#generation = this.#shared.generation;
    if (performance.now() < this.#quietUntil) throw new StoreUnavailable('the database has just restarted');
  };

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#running;
  }

  async #run(registry: LogRegistry): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      await Promise.allSettled([this.poll(), ...registry.opened.map((log) => log.refresh())]);
      await pause(POLL_MS, signal);
    }
  }
}
