import { z } from 'zod';
import type { Refusal } from './problems.js';

// What a route is described with. A schema with an `id` in its metadata becomes a named component.

/** By name. One that is optional need not be there. */
export type Fields = Record<string, z.ZodType>;
/** By media type, the usual one first. */
export type Content = Record<string, z.ZodType>;

export interface Answer {
  description: string;
  content?: Content;
  headers?: Fields;
}

export interface Operation {
  route: `${'GET' | 'POST' | 'PATCH' | 'DELETE'} /${string}`;
  id: string;
  tag: string;
  summary: string;
  description?: string;
  /** Any one of them will do: a scheme's name, with the scopes that it needs. Absent if anyone may call. */
  security?: Record<string, string[]>[];
  path?: Fields;
  query?: Fields;
  headers?: Fields;
  body?: Content;
  /** By status: the answers that are no problem document. */
  answers: Record<number, Answer>;
  /** Besides `500 internal`, which any route may give. */
  refusals: Refusal[];
  /** By status: the headers that only this route puts on a refusal. */
  refusalHeaders?: Record<number, Fields>;
}

export const json = (schema: z.ZodType): Content => ({ 'application/json': schema });
export const text = (schema: z.ZodType = z.string()): Content => ({ 'text/plain': schema });
export const binary = z.string().meta({ format: 'binary' });
export const bytes: Content = { 'application/octet-stream': binary };

export function ok(description: string, content: Content, headers?: Fields): Operation['answers'] {
  return { 200: { description, content, headers } };
}

export function tagged(tag: string, operations: Omit<Operation, 'tag'>[]): Operation[] {
  return operations.map((operation) => ({ ...operation, tag }));
}

/** A schema that validates requests, with what its fields mean. */
export function explained<Schema extends z.ZodObject<Fields>>(
  schema: Schema,
  notes: Partial<Record<keyof Schema['shape'], string>>,
): Schema {
  const fields = Object.entries(notes).map(([name, note]) => [name, schema.shape[name]!.describe(note!)] as const);
  return schema.extend(Object.fromEntries(fields)) as Schema;
}
