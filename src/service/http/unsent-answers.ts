import { EventEmitter, once } from 'node:events';
import type { ServerResponse } from 'node:http';
import type { ClientLimits } from '../config.js';

/** This holds the largest entry bundle. */
export const MAX_UNSENT_BYTES = 17 * 1024 * 1024;
/** While the memory is full, a reader that takes nothing for this long loses its connection. */
const STALL_WHEN_FULL_MS = 2000;

/**
 * Limits the memory of answers that are made, and that their readers have not taken yet. It never cuts off a reader
 * that is making progress: it only shortens the time-out for a stall, which listener.ts acts on.
 */
export class UnsentAnswers {
  readonly #stallMs: number;
  readonly #answers = new Set<ServerResponse>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #bytes = 0;

  constructor({ stall_seconds }: ClientLimits) {
    this.#stallMs = Math.ceil(stall_seconds * 1000);
  }

  get #isFull(): boolean {
    return this.#bytes > MAX_UNSENT_BYTES;
  }

  /** Counts an answer until it is sent. Resolves once the memory has room, or this answer needs none. */
  async add(response: ServerResponse): Promise<void> {
    const bytes = response.socket?.destroyed === false ? response.writableLength : 0;
    if (bytes === 0) return;
    this.#answers.add(response);
    if (this.#isFull) this.#setTimeOut(response);
    this.#charge(bytes);
    response.once('close', () => {
      this.#answers.delete(response);
      this.#charge(-bytes);
    });
    while (this.#isFull && this.#answers.has(response)) await once(this.#changes, 'change');
  }

  #charge(bytes: number): void {
    const wasFull = this.#isFull;
    this.#bytes += bytes;
    if (this.#isFull !== wasFull) for (const response of this.#answers) this.#setTimeOut(response);
    this.#changes.emit('change');
  }

  #setTimeOut(response: ServerResponse): void {
    response.setTimeout(this.#isFull ? Math.min(STALL_WHEN_FULL_MS, this.#stallMs) : this.#stallMs);
  }
}
