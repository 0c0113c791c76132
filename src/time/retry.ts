// This folder has the clock, the waits between retries, and times as people type them.
// The web page uses it too, so only `pause.ts` may need Node.

/** A server that refuses for its rate and names no wait is still left alone for this long. */
const LEAST_WAIT_MS = 1000;

export interface Backoff {
  firstMs: number;
  longestMs: number;
}

/**
 * The pause before the next try, after `failures` in a row. It doubles up to a limit, and a random part of up to half
 * is taken off, so that clients that failed together do not all come back together.
 */
export function backoffMs(failures: number, { firstMs, longestMs }: Backoff): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs) * (1 - Math.random() / 2);
}

/** How long an answer asks its caller to wait; undefined if it does not. `Retry-After` holds seconds or a date. */
export function retryAfterMs(status: number, header: string | null | undefined): number | undefined {
  if (status !== 429 && !(status === 503 && header)) return undefined;
  const asked = /^\d+$/.test(header ?? '') ? Number(header) * 1000 : Date.parse(header ?? '') - Date.now();
  return Math.max(LEAST_WAIT_MS, asked || 0);
}
