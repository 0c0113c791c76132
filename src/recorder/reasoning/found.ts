import { z } from 'zod';
import { isCount } from '../../../proofs/encoding.js';
import { isJsonObject, parseStrictJson } from '../../../proofs/json/strict.js';

export type ReasoningBlock =
  | { type: 'text' | 'summary'; text: string; signature?: string }
  /** Redacted or encrypted by the provider. */
  | { type: 'opaque'; data: string }
  | { type: 'unknown'; value: unknown };

export interface ToolCall {
  id: string | null;
  name: string;
  /** JSON text is parsed if it parses strictly, and otherwise stays text. */
  parameters: unknown;
}

export interface Reasoning {
  /** `anthropic-messages`, `openai-responses`, `openai-chat`, `gemini` or `unknown`. */
  format: string;
  provider: string | null;
  model: string | null;
  responseId: string | null;
  /** Reasoning tokens as the provider reported them, never a guess. */
  tokenCount: number | null;
  blocks: ReasoningBlock[];
  toolCalls: ToolCall[];
}

/** A label of the wrong type must not cost a response its blocks. */
export const label = z.string().nullish().catch(null);

/** What a reader has found in a response so far. */
export class Found {
  readonly blocks: ReasoningBlock[] = [];
  readonly toolCalls: ToolCall[] = [];

  text(type: 'text' | 'summary', text: string, signature?: string | null): void {
    if (signature) this.blocks.push({ type, text, signature });
    else if (text) this.blocks.push({ type, text });
  }

  opaque(data: string | null | undefined): void {
    if (data) this.blocks.push({ type: 'opaque', data });
  }

  unknown(value: unknown): void {
    this.blocks.push({ type: 'unknown', value });
  }

  call(id: string | null | undefined, name: string, parameters: unknown): void {
    this.toolCalls.push({ id: id ?? null, name, parameters: parameters ?? null });
  }

  /** Gives the value as the shape reads it, or keeps it as unknown. */
  read<T>(shape: z.ZodType<T>, value: unknown): T | undefined {
    const result = shape.safeParse(value);
    if (!result.success) this.unknown(value);
    return result.data;
  }

  /** Keeps the fields of `value` that are neither in `known` nor empty. */
  otherFields(value: unknown, known: object, ignored: readonly string[] = []): void {
    this.#fields(value, (name) => !Object.hasOwn(known, name) && !ignored.includes(name));
  }

  /** Around the message, new fields are mostly bookkeeping, so only those named like reasoning are kept. */
  strayReasoning(envelope: unknown): void {
    this.#fields(envelope, (name) => /reasoning|think|thought/i.test(name));
  }

  /** A count that is there and is no count is kept as unknown. */
  count(field: string, value: unknown): number | null {
    if (isCount(value)) return value;
    if (!isEmpty(value)) this.unknown({ [field]: value });
    return null;
  }

  #fields(value: unknown, isWanted: (name: string) => boolean): void {
    if (!isJsonObject(value)) return;
    const fields = Object.entries(value).filter(([name, field]) => isWanted(name) && !isEmpty(field));
    if (fields.length > 0) this.unknown(Object.fromEntries(fields));
  }
}

export function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || value === '' || (Array.isArray(value) && value.length === 0);
}

export function hasType(value: unknown, types: readonly string[]): boolean {
  return isJsonObject(value) && types.includes(value.type as string);
}

export function parseArguments(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  try {
    return parseStrictJson(value, 'the arguments');
  } catch {
    return value;
  }
}
