import { HttpError } from './http.js';

// A static log is a bucket, or any server of plain files. It has a log's checkpoint and tiles, and no other routes.

/** These codes come from a running log or witness, which has the route and has refused the request. */
const ANCHORLOG_CODES = ['not-found', 'unknown-log', 'no-checkpoint', 'checkpoints-only', 'opaque-log'];

/** Whether an error is a static server's answer for a file that it lacks, which is 403 or 404. */
export function isMissingStaticFile(error: unknown): boolean {
  return error instanceof HttpError && [403, 404].includes(error.status) && !ANCHORLOG_CODES.includes(error.code);
}
