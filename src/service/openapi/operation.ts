// The types and helpers with which a route is described. A schema with an `id` in its metadata becomes a named
// component of the document.

import { z } from 'zod';
import type { Refusal } from './problems.js';

/** The schemas of parameters or headers, by name. A field is required unless its schema accepts undefined. */
export type Fields = Record<string, z.ZodType>;
/** The schemas of a body, by media type. The default type comes first. */
export type Content = Record<string, z.ZodType>;

/** One response of a route. */
export interface ResponseDescription {
  description: string;
  content?: Content;
  headers?: Fields;
}

/** The description of one route. */
export interface Operation {
  route: `${'GET' | 'POST' | 'PATCH' | 'DELETE'} /${string}`;
  id: string;
  tag: string;
  summary: string;
  description?: string;
  /** The kinds of token that may call, each with the scopes that it needs. One is enough. Absent if anyone may call. */
  security?: Record<string, string[]>[];
  path?: Fields;
  query?: Fields;
  headers?: Fields;
  body?: Content;
  /** The responses that are not problem documents, by status. */
  answers: Record<number, ResponseDescription>;
  /** The errors that the route can give. `500 internal` is added to every route. */
  refusals: Refusal[];
  /** The headers that only this route puts on an error, by status. */
  refusalHeaders?: Record<number, Fields>;
}

export const json = (schema: z.ZodType): Content => ({ 'application/json': schema });
export const text = (schema: z.ZodType = z.string()): Content => ({ 'text/plain': schema });
export const binary = z.string().meta({ format: 'binary' });
export const bytes: Content = { 'application/octet-stream': binary };

/** Describes a 200 response. */
export function ok(description: string, content: Content, headers?: Fields): Operation['answers'] {
  return { 200: { description, content, headers } };
}

/** Puts operations under one OpenAPI tag, which is the heading that they are listed under. */
export function withTag(tag: string, operations: Omit<Operation, 'tag'>[]): Operation[] {
  return operations.map((operation) => ({ ...operation, tag }));
}

/** Copies a schema that validates requests, and adds a description to each of the named fields. */
export function withFieldDescriptions<Schema extends z.ZodObject<Fields>>(
  schema: Schema,
  notes: Partial<Record<keyof Schema['shape'], string>>,
): Schema {
  const fields = Object.entries(notes).map(([name, note]) => [name, schema.shape[name]!.describe(note!)] as const);
  return schema.extend(Object.fromEntries(fields)) as Schema;
}
