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
  /** A tool of a namespace, a toolset or an MCP server has that name and a dot before its own. */
  name: string;
  /** JSON text is parsed if it parses strictly, and otherwise stays text. */
  parameters: unknown;
}

export interface Reasoning {
  /** `anthropic-messages`, `openai-responses`, `openai-chat`, `gemini`, `gemini-interactions` or `unknown`. */
  format: string;
  provider: string | null;
  model: string | null;
  responseId: string | null;
  /** Reasoning tokens as the provider reported them, never a guess. */
  tokenCount: number | null;
  blocks: ReasoningBlock[];
  toolCalls: ToolCall[];
}

/** An ID or a model's name. One of the wrong type becomes null, so that the response's blocks are still read. */
export const label = z.string().nullish().catch(null);

/**
 * Collects the blocks and tool calls that a reader finds in one response. Readers spread it into their result, so it
 * must have no other public fields.
 */
export class ReasoningCollector {
  readonly blocks: ReasoningBlock[] = [];
  readonly toolCalls: ToolCall[] = [];

  addText(type: 'text' | 'summary', text: string, signature?: string | null): void {
    if (signature) this.blocks.push({ type, text, signature });
    else if (text) this.blocks.push({ type, text });
  }

  addOpaque(data: string | null | undefined): void {
    if (data) this.blocks.push({ type: 'opaque', data });
  }

  addUnknown(value: unknown): void {
    this.blocks.push({ type: 'unknown', value });
  }

  addToolCall(id: string | null | undefined, name: string, parameters: unknown): void {
    this.toolCalls.push({ id: id ?? null, name, parameters: parameters ?? null });
  }

  /** Parses a value with a schema. If it does not fit, keeps it as an `unknown` block and returns undefined. */
  parseOrKeep<T>(shape: z.ZodType<T>, value: unknown): T | undefined {
    const result = shape.safeParse(value);
    if (!result.success) this.addUnknown(value);
    return result.data;
  }

  /** Keeps, as an `unknown` block, the fields of `value` that are not in `known`, not ignored and not empty. */
  keepOtherFields(value: unknown, known: object, ignored: readonly string[] = []): void {
    this.#keepFields(value, (name) => !Object.hasOwn(known, name) && !ignored.includes(name));
  }

  /**
   * Keeps the fields that are named like reasoning, from an object that wraps the message. Other new fields at that
   * level are mostly bookkeeping.
   */
  keepReasoningFields(envelope: unknown): void {
    this.#keepFields(envelope, (name) => /reasoning|think|thought/i.test(name));
  }

  /** Returns a token count. A value that is present but is not a count is kept as an `unknown` block. */
  tokenCountOrKeep(field: string, value: unknown): number | null {
    if (isCount(value)) return value;
    if (!isEmpty(value)) this.addUnknown({ [field]: value });
    return null;
  }

  #keepFields(value: unknown, isWanted: (name: string) => boolean): void {
    if (!isJsonObject(value)) return;
    const fields = Object.entries(value).filter(([name, field]) => isWanted(name) && !isEmpty(field));
    if (fields.length > 0) this.addUnknown(Object.fromEntries(fields));
  }
}

export function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || value === '' || (Array.isArray(value) && value.length === 0);
}

/** Keeps tools of the same name apart, such as `crm.delete` and `bank.delete`. */
export function qualifiedName(group: string | null | undefined, name: string): string {
  return group ? `${group}.${name}` : name;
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
