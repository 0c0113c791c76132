import { setImmediate } from 'node:timers/promises';

const LONGEST_RUN_MS = 10;
let due = 0;

/** For a loop of synchronous file calls: lets timers and sockets run, if they have had to wait for long. */
export async function yieldIfDue(): Promise<void> {
  if (performance.now() < due) return;
  await setImmediate();
  due = performance.now() + LONGEST_RUN_MS;
}
