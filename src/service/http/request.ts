import type { IncomingMessage } from 'node:http';
import { parse as parseQuery } from 'node:querystring';
import getRawBody from 'raw-body';
import { parseDecimal, parseUtf8 } from '../../../proofs/encoding.js';
import { parseStrictJson } from '../../../proofs/json/strict.js';
import { badRequest, Problem } from './problem.js';

/** Reads a body of at most `limit` bytes. One whose declared length is over the limit is refused without being read. */
export async function readBody(request: IncomingMessage, limit: number): Promise<Buffer> {
  if ((request.headers['content-encoding'] ?? 'identity') !== 'identity') {
    throw badRequest('this route takes no Content-Encoding');
  }
  try {
    return await getRawBody(request, { limit, length: request.headers['content-length'] });
  } catch (error) {
    if ((error as { status?: number }).status !== 413) throw badRequest('the body was cut short');
    throw new Problem(413, 'too-large', `the body is longer than ${limit} bytes`);
  }
}

export async function readJsonBody(request: IncomingMessage, limit: number): Promise<unknown> {
  const text = parseUtf8(await readBody(request, limit), 'the body');
  return parseStrictJson(text.replace(/^\ufeff/, ''), 'the body');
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
