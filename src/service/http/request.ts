import type { IncomingMessage } from 'node:http';
import { parse as parseQuery } from 'node:querystring';
import { finished, type Duplex } from 'node:stream';
import getRawBody from 'raw-body';
import { parseDecimal, parseUtf8 } from '../../../proofs/encoding.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { parseStrictJson } from '../../../proofs/json/strict.js';
import { badRequest, Problem } from './problem.js';

/** The length of a list in a request's body. */
export const MAX_ITEMS = 10_000;
const MAX_VALUES = 100_000;
/** One item is worked on without a pause, and an object's keys cost more the more of them it has. */
const MAX_ITEM_VALUES = 50_000;

export interface BodyOptions {
  /** The most bytes. */
  limit: number;
  /** A stream that the body passes through. It can refuse the body by failing with a problem. */
  meter?: Duplex;
}

/** Reads a body. One whose declared length is over the limit is refused without being read. */
export async function readBody(request: IncomingMessage, options: BodyOptions): Promise<Buffer> {
  if ((request.headers['content-encoding'] ?? 'identity') !== 'identity') {
    throw badRequest('this route takes no Content-Encoding');
  }
  return readRawBody(request, options);
}

/** The same, for a route that deals with `Content-Encoding` itself. */
export async function readRawBody(request: IncomingMessage, { limit, meter }: BodyOptions): Promise<Buffer> {
  // Not `pipeline`, which would close the connection before a refusal could be sent.
  if (meter) finished(request, (error) => error && meter.destroy(error));
  try {
    return await getRawBody(meter ? request.pipe(meter) : request, {
      limit,
      length: request.headers['content-length'],
    });
  } catch (error) {
    request.unpipe();
    if (error instanceof Problem) throw error;
    if ((error as { status?: number }).status !== 413) throw badRequest('the body was cut short');
    throw new Problem(413, 'too-large', `the body is longer than ${limit} bytes`);
  }
}

export async function readJsonBody(request: IncomingMessage, options: BodyOptions): Promise<unknown> {
  return parseJsonBody(await readBody(request, options));
}

/** The default limit on a body's values leaves room for the longest list of anchors. */
export function parseJsonBody(body: Uint8Array, values = MAX_VALUES): unknown {
  const text = parseUtf8(body, 'the body');
  try {
    return parseStrictJson(text.replace(/^\ufeff/, ''), 'the body', {
      items: MAX_ITEMS,
      values,
      itemValues: MAX_ITEM_VALUES,
    });
  } catch (error) {
    if (!(error instanceof AnchorlogError && error.code === 'too-large')) throw error;
    throw new Problem(413, 'too-large', `the body has ${error.message}`);
  }
}

/**
 * Returns the token in an `Authorization` header.
 * @throws a 401 problem.
 */
export function bearerToken(authorization: string | undefined): string {
  const [, token] = /^Bearer +(\S+)$/i.exec(authorization ?? '') ?? [];
  if (token) return token;
  throw new Problem(401, 'no-token', 'this route needs the header "Authorization: Bearer TOKEN"');
}

/** Returns a query parameter. It parses the query as Express does, but also works on routes that bypass Express. */
export function queryText({ url = '' }: IncomingMessage, name: string): string | undefined {
  const value = url.includes('?') ? parseQuery(/\?([^#]*)/.exec(url)![1]!)[name] : undefined;
  if (value === undefined || typeof value === 'string') return value;
  throw badRequest(`"${name}" is given more than once`);
}

export function queryNumber(request: IncomingMessage, name: string): number | undefined {
  const text = queryText(request, name);
  return text === undefined ? undefined : parseDecimal(text, `"${name}"`);
}

export function parseHex(text: string, bytes: number, what: string): Buffer {
  if (text.length === 2 * bytes && /^[0-9a-f]*$/.test(text)) return Buffer.from(text, 'hex');
  throw badRequest(`${what} is not ${2 * bytes} lowercase hex digits`);
}
