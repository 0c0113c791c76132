import { LRUCache } from 'lru-cache';

/** A cancelled request may never be answered, so the oldest requests are forgotten beyond this number. */
const MAX_OPEN_REQUESTS = 16_384;

/** What the proxy needs to know about a request when its answer comes. */
export interface OpenRequest {
  method: string;
  taskId?: string;
  isFirstPage?: boolean;
}

/**
 * The requests that the server may still answer, other than the calls in flight. A new call must not reuse one of their
 * IDs, or it could be recorded with the wrong outcome.
 */
export class OpenRequests {
  readonly #open = new LRUCache<string, { request: OpenRequest; count: number }>({
    // With `max`, the cache would allocate all its places at once, and over HTTP there may be one for each request.
    maxSize: MAX_OPEN_REQUESTS,
    sizeCalculation: () => 1,
  });

  has(key: string): boolean {
    return this.#open.has(key);
  }

  hasAnyOf(methods: readonly string[]): boolean {
    return this.#open.find(({ request }) => methods.includes(request.method)) !== undefined;
  }

  add(key: string, request: OpenRequest): void {
    const count = (this.#open.get(key)?.count ?? 0) + 1;
    // If an ID is used twice, an answer could be for either request, so neither's details are kept.
    this.#open.set(key, { request: count === 1 ? request : { method: '' }, count });
  }

  take(key: string): OpenRequest | undefined {
    const entry = this.#open.get(key);
    if (entry && --entry.count === 0) this.#open.delete(key);
    return entry?.request;
  }
}
