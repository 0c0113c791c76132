import type { IncomingMessage } from 'node:http';
import type { z } from 'zod';
import { parseUtf8 } from '../../proofs/encoding.js';
import { parseExactJson } from '../../proofs/json/exact.js';
import { ExactNumber } from '../../proofs/json/exact-number.js';
import { isJsonObject } from '../../proofs/json/strict.js';
import { badRequest } from '../service/http/problem.js';
import { readBody } from '../service/http/request.js';

/** The limit on the public address. It is above what any model writes as arguments. */
export const MAX_BODY_BYTES = 16 * 1024 * 1024;
/** The limit for `mcp`, which leaves room for an MCP line in base64. */
export const MAX_LOCAL_BODY_BYTES = 48 * 1024 * 1024;

const DIGESTED = ['parameters', 'input', 'result'];

/** Reads a JSON body. Numbers in the values that are digested keep their exact value, however long they are. */
export async function readMessage<Message>(
  request: IncomingMessage,
  schema: z.ZodType<Message>,
  limit: number,
): Promise<Message> {
  const text = parseUtf8(await readBody(request, { limit }), 'the body');
  const body = parseExactJson(text.replace(/^\ufeff/, ''), 'the body');
  if (!isJsonObject(body)) throw badRequest('the body is not a JSON object');
  const fields = Object.entries(body).map(([key, value]) => [key, DIGESTED.includes(key) ? value : toDoubles(value)]);
  return checked(schema, Object.fromEntries(fields));
}

/** @throws a 400 problem that names the first wrong field. */
export function checked<Message>(schema: z.ZodType<Message>, body: unknown): Message {
  const { data, error } = schema.safeParse(body);
  if (!error) return data;
  const { path, message } = error.issues[0]!;
  throw badRequest(`${path.join('.') || 'the body'}: ${message}`);
}

/** Python writes 30.0 for a number of seconds, and null for what it leaves out. */
function toDoubles(value: unknown): unknown {
  if (value instanceof ExactNumber) return Number(value.literal);
  if (!isJsonObject(value)) return value ?? undefined;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, toDoubles(field)]));
}
