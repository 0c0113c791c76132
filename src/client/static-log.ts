import { HttpError } from './http.js';

// A bucket, or any server of plain files, has a log's checkpoint and tiles and none of its other routes.

/** With these, a log or a witness says that it has looked. */
const OUR_CODES = ['not-found', 'unknown-log', 'no-checkpoint', 'checkpoints-only', 'opaque-log'];

/** Such a server says 403 or 404 of a file that it lacks. */
export function lacksFile(error: unknown): boolean {
  return error instanceof HttpError && [403, 404].includes(error.status) && !OUR_CODES.includes(error.code);
}
