import { setTimeout as sleep } from 'node:timers/promises';
import { AnchorlogError } from '../../proofs/errors.js';
import { isOutage } from '../client/http.js';
import { remark } from '../service/terminal.js';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 10_000;
/** One may be lost on a connection to a log that has since restarted. */
const FAILURES_AFTER_STOP = 2;

/** Ends early at `stop`. */
export async function pause(milliseconds: number, stop: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal: stop }).catch(() => undefined);
}

/** Tries for as long as the log is away, or until `stop`. */
export async function despiteOutage<T>(stop: AbortSignal, request: () => Promise<T>): Promise<T> {
  let failuresLeft = FAILURES_AFTER_STOP;
  for (let attempt = 0; ; attempt++) {
    try {
      const result = await request();
      if (attempt > 0) remark('The log is back.');
      return result;
    } catch (error) {
      if (!isOutage(error)) throw error;
      if (stop.aborted && --failuresLeft === 0) {
        throw new AnchorlogError(error.code, `stopped with records that may not be anchored: ${error.message}`);
      }
      if (attempt === 0) remark(`The log is away: ${error.message}. Trying until it is back.`);
    }
    await pause(Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2), stop);
  }
}
