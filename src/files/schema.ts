import { z } from 'zod';
import { malformed } from '../../proofs/errors.js';

/** Parses a value with a zod schema. @throws `malformed`, naming the first field that is wrong. */
export function parseWith<Schema extends z.ZodType>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  const field = path.length > 0 ? `"${path.join('.')}" in ${what}` : what;
  throw malformed(`${field} is wrong: ${message.slice(0, 300)}`);
}

/** A time-out or an interval in a config file. */
export const seconds = z.number().positive().max(86_400);
