import { setTimeout as sleep } from 'node:timers/promises';

/** Ends early, and without an error, at `stop`. */
export async function pause(milliseconds: number, stop: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal: stop }).catch(() => undefined);
}
