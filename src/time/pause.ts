import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for this long. It returns early, without an error, when `stop` is aborted. */
export async function pause(milliseconds: number, stop: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal: stop }).catch(() => undefined);
}
