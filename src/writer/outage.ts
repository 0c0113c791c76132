import { AnchorlogError } from '../../proofs/errors.js';
import { isOutage, retryPauseMs } from '../client/http.js';
import { printStderr } from '../terminal/output.js';
import { pause } from '../time/pause.js';

const BACKOFF = { firstMs: 100, longestMs: 10_000 };
/** After a stop, allow one retry, because a request can fail on an old connection to a log that has since restarted. */
const FAILURES_AFTER_STOP = 2;

/**
 * Retries a request with backoff for as long as the log is unavailable. After `stop`, it gives up at the second
 * failure.
 */
export async function retryDuringOutage<T>(stop: AbortSignal, request: () => Promise<T>): Promise<T> {
  let failuresLeft = FAILURES_AFTER_STOP;
  for (let attempt = 0; ; attempt++) {
    try {
      const result = await request();
      if (attempt > 0) printStderr('The log is back.');
      return result;
    } catch (error) {
      if (!isOutage(error)) throw error;
      if (stop.aborted && --failuresLeft === 0) {
        throw new AnchorlogError(error.code, `stopped with records that may not be anchored: ${error.message}`);
      }
      if (attempt === 0) printStderr(`The log is away: ${error.message}. Trying until it is back.`);
      await pause(retryPauseMs(error, attempt + 1, BACKOFF), stop);
    }
  }
}
