import { LRUCache } from 'lru-cache';

/** A cancelled request is never answered, so the oldest must be forgotten. */
const REMEMBERED = 16_384;

/** What we need to know of a request when its answer comes. */
export interface Asked {
  method: string;
  taskId?: string;
  isFirstPage?: boolean;
}

/** The requests that the server may still answer. A call with one of their ids could get the wrong outcome. */
export class OpenRequests {
  readonly #open = new LRUCache<string, { asked: Asked; count: number }>({ max: REMEMBERED });

  has(key: string): boolean {
    return this.#open.has(key);
  }

  add(key: string, asked: Asked): void {
    const count = (this.#open.get(key)?.count ?? 0) + 1;
    // With an id used twice, nobody knows which request an answer is for.
    this.#open.set(key, { asked: count === 1 ? asked : { method: '' }, count });
  }

  take(key: string): Asked | undefined {
    const entry = this.#open.get(key);
    if (entry && --entry.count === 0) this.#open.delete(key);
    return entry?.asked;
  }
}
