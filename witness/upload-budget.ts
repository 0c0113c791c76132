import type { IncomingMessage } from 'node:http';

/**
 * The most that one upload is charged. However long it is, it holds only one commit's worth of proven leaves, and one
 * package that is not proven yet.
 */
const MAX_CHARGED_BYTES = 21 * 1024 * 1024;

/**
 * Limits the memory of the request bodies that are arriving, which anyone may send. When the limit is passed, it
 * disconnects the request that holds the most. Refusing new requests instead would let a few stalled uploads lock every
 * log out.
 */
export class UploadBudget {
  readonly #capacity: number;
  readonly #onDisconnect: () => void;
  readonly #held = new Map<IncomingMessage, number>();
  #total = 0;

  constructor(capacity: number, onDisconnect: () => void) {
    this.#capacity = capacity;
    this.#onDisconnect = onDisconnect;
  }

  /**
   * Runs `read` within the budget. It must pass each chunk to `count`, which returns false once the request is cut off.
   */
  async admit<T>(request: IncomingMessage, read: (count: (chunk: Uint8Array) => boolean) => Promise<T>): Promise<T> {
    this.#held.set(request, 0);
    try {
      return await read(({ length }) => this.#count(request, length));
    } finally {
      this.#release(request);
    }
  }

  #count(request: IncomingMessage, bytes: number): boolean {
    const held = this.#held.get(request);
    if (held === undefined) return false;
    const more = Math.min(bytes, MAX_CHARGED_BYTES - held);
    this.#held.set(request, held + more);
    this.#total += more;
    while (this.#total > this.#capacity) {
      const [largest] = [...this.#held].reduce((most, entry) => (entry[1] > most[1] ? entry : most));
      this.#release(largest);
      largest.socket.destroy();
      this.#onDisconnect();
    }
    return this.#held.has(request);
  }

  #release(request: IncomingMessage): void {
    this.#total -= this.#held.get(request) ?? 0;
    this.#held.delete(request);
  }
}
