import type { IncomingMessage } from 'node:http';

/** An upload holds no more than a step of leaves that are proven, and a package that is not yet. */
const MOST_HELD_BYTES = 21 * 1024 * 1024;

/**
 * Bounds the memory of the bodies that are arriving, which anyone may send. To refuse newcomers would let a few stalled
 * uploads lock every log out, so it is the largest holder that is cut off.
 */
export class Intake {
  readonly #capacity: number;
  readonly #onCut: () => void;
  readonly #held = new Map<IncomingMessage, number>();
  #total = 0;

  constructor(capacity: number, onCut: () => void) {
    this.#capacity = capacity;
    this.#onCut = onCut;
  }

  /** `read` reports each chunk that it takes, and is told whether it may go on. */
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
    const more = Math.min(bytes, MOST_HELD_BYTES - held);
    this.#held.set(request, held + more);
    this.#total += more;
    while (this.#total > this.#capacity) {
      const [largest] = [...this.#held].reduce((most, entry) => (entry[1] > most[1] ? entry : most));
      this.#release(largest);
      largest.socket.destroy();
      this.#onCut();
    }
    return this.#held.has(request);
  }

  #release(request: IncomingMessage): void {
    this.#total -= this.#held.get(request) ?? 0;
    this.#held.delete(request);
  }
}
