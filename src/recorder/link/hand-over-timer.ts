import type { LocalChain } from '../chain/local-chain.js';

/** Each removal costs several syncs, so a busy recorder makes one at most this often. */
const INTERVAL_MS = 1000;

/** Has the chain remove its copy of content soon after the log's receipt for it, and tries again if that fails. */
export class HandOverTimer {
  readonly #chain: LocalChain;
  readonly #onFailure: (error: unknown) => void;
  #witnessed = 0;
  #removed = 0;
  #isFailing = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(chain: LocalChain, onFailure: (error: unknown) => void) {
    this.#chain = chain;
    this.#onFailure = onFailure;
  }

  onWitnessed(records: number): void {
    this.#witnessed = records;
    if (!this.#timer) this.#tick();
  }

  async stop(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#remove();
  }

  #tick(): void {
    this.#timer = undefined;
    if (this.#removed >= this.#witnessed) return;
    this.#timer = setTimeout(() => this.#tick(), INTERVAL_MS).unref();
    void this.#remove();
  }

  async #remove(): Promise<void> {
    const records = this.#witnessed;
    if (this.#removed >= records) return;
    try {
      await this.#chain.removeHostedContent(records);
      this.#removed = records;
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) this.#onFailure(error);
      this.#isFailing = true;
    }
  }
}
