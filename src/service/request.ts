import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Request } from 'express';
import getRawBody from 'raw-body';
import { parseDecimal, parseUtf8 } from '../../proofs/encoding.js';
import { parseStrictJson } from '../../proofs/json/strict.js';
import { badRequest, Problem } from './problem.js';

/** A body whose declared length is over the limit is refused before any of it is read. */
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

/** @throws a 401 problem. */
export function bearerToken(authorization: string | undefined): string {
  const [, token] = /^Bearer +(\S+)$/i.exec(authorization ?? '') ?? [];
  if (token) return token;
  throw new Problem(401, 'no-token', 'this route needs the header "Authorization: Bearer TOKEN"');
}

/** Aborted once the caller has gone without its answer. */
export function hangUpOf(response: ServerResponse): AbortSignal {
  const hangUp = new AbortController();
  if (response.destroyed) hangUp.abort();
  else response.once('close', () => response.writableEnded || hangUp.abort());
  return hangUp.signal;
}

export function queryText(request: Request, name: string): string | undefined {
  const value = request.query[name];
  if (value === undefined || typeof value === 'string') return value;
  throw badRequest(`"${name}" is given more than once`);
}

export function queryNumber(request: Request, name: string): number | undefined {
  const text = queryText(request, name);
  return text === undefined ? undefined : parseDecimal(text, `"${name}"`);
}

export function parseHex(text: string, bytes: number, what: string): Buffer {
  if (text.length === 2 * bytes && /^[0-9a-f]*$/.test(text)) return Buffer.from(text, 'hex');
  throw badRequest(`${what} is not ${2 * bytes} lowercase hex digits`);
}
