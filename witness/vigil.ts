import { StoreUnavailable, type Shared } from '../src/store/store.js';
import { pause } from '../src/time/pause.js';
import type { LogRegistry } from './registry.js';

const LOOK_MS = 250;
const QUIET_MS = 2000;

/**
 * Only a witness's own processes can tell that its database has gone back. So each keeps looking, and after a restart
 * of the database says nothing for long enough that one which knew more can mark the store.
 */
export class RollbackDetector {
  readonly #shared: Shared;
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;
  #generation: string;
  #quietUntil = 0;

  constructor(shared: Shared, registry: LogRegistry) {
    this.#shared = shared;
    this.#generation = shared.generation;
    this.#running = this.#run(registry);
  }

  /** What each request first waits for. @throws `StoreUnavailable` */
  readonly look = async (): Promise<void> => {
    await this.#shared.look();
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
      await Promise.allSettled([this.look(), ...registry.opened.map((log) => log.refresh())]);
      await pause(LOOK_MS, signal);
    }
  }
}
