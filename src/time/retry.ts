// This folder has small helpers for time: the clock, the waits between retries (this file), and the parsing of times
// and durations as people type them. The web page uses it too, so only pause.ts may import from Node.

/** The shortest wait after a server asks us to slow down, even if it names no time. */
const MIN_WAIT_MS = 1000;

/** A mistaken `Retry-After` must not stop a long-running process from ever trying again. */
export const LONGEST_RETRY_AFTER_MS = 3_600_000;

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

/**
 * How long an HTTP response asks its caller to wait, or undefined if it does not ask.
 * @param header the value of `Retry-After`, which holds seconds or a date.
 */
export function retryAfterMs(status: number, header: string | null | undefined): number | undefined {
  if (status !== 429 && !(status === 503 && header)) return undefined;
  const asked = /^\d+$/.test(header ?? '') ? Number(header) * 1000 : Date.parse(header ?? '') - Date.now();
  return Math.max(MIN_WAIT_MS, asked || 0);
}

/** For the end of an error's message. It is empty unless the wait is long enough to matter to a person. */
export function describeWait(waitMs = 0): string {
  return waitMs > MIN_WAIT_MS ? ` (it asks to wait ${Math.ceil(waitMs / 1000)} seconds before trying again)` : '';
}
