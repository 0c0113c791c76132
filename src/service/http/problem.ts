import { STATUS_CODES, type ServerResponse } from 'node:http';
import { AnchorlogError } from '../../../proofs/errors.js';
import { StoreError, StoreUnavailable } from '../../store/store.js';

/** An error for the caller, sent as RFC 9457 `application/problem+json`. */
export class Problem extends Error {
  readonly status: number;
  readonly code: string;
  /** The value of `Retry-After`, which is sent with a 429 or a 503. */
  readonly retrySeconds: number;

  constructor(status: number, code: string, detail: string, retrySeconds = 1) {
    super(detail);
    this.status = status;
    this.code = code;
    this.retrySeconds = retrySeconds;
  }
}

export function badRequest(detail: string): Problem {
  return new Problem(400, 'bad-request', detail);
}

export function notFound(detail: string): Problem {
  return new Problem(404, 'not-found', detail);
}

/**
 * Converts an error to the problem that the caller gets. Returns undefined for an unexpected error, whose message is
 * only for the operator.
 */
export function toProblem(error: unknown): Problem | undefined {
  if (error instanceof Problem) return error;
  if (error instanceof AnchorlogError && error.code === 'malformed') return badRequest(error.message);
  if (error instanceof AnchorlogError && error.code === 'signer-away')
    return new Problem(503, 'signer-away', `the server cannot sign now: ${error.message}`);
  if (error instanceof URIError) return badRequest('the path is not valid percent-encoded UTF-8');
  if (error instanceof StoreUnavailable)
    return new Problem(503, 'store-away', 'the server cannot use its database now');
  if (error instanceof StoreError) {
    return new Problem(503, 'halted', `the server has stopped signing (${error.code}); its log says why`);
  }
  return undefined;
}

export function sendProblem(response: ServerResponse, { status, code, message, retrySeconds }: Problem): void {
  response.statusCode = status;
  response.setHeader('Content-Type', 'application/problem+json');
  response.setHeader('Cache-Control', 'no-store');
  if (status === 401) response.setHeader('WWW-Authenticate', 'Bearer');
  if (status === 429 || status === 503) response.setHeader('Retry-After', retrySeconds);
  response.end(JSON.stringify({ type: 'about:blank', title: STATUS_CODES[status], status, code, detail: message }));
}
