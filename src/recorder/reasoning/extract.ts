// This folder finds the reasoning and the tool calls in a model's response, with one reader for each provider's format.
// Start with `extractReasoning` below. It must never throw, and a block that no reader recognises is kept as `unknown`,
// so that a change in a provider's API does not silently lose reasoning.

import { readAnthropic } from './anthropic.js';
import type { Reasoning, ReasoningBlock, ToolCall } from './collector.js';
import { readGeminiInteraction } from './gemini-interactions.js';
import { readGemini } from './gemini.js';
import { jsonSafe } from './json-safe.js';
import { readChatCompletion } from './openai-chat.js';
import { readChatChunks } from './openai-chunks.js';
import { readOpenAiResponse } from './openai-responses.js';

export type { Reasoning, ReasoningBlock, ToolCall };

const READERS = [
  readAnthropic,
  readOpenAiResponse,
  readChatCompletion,
  readChatChunks,
  readGemini,
  readGeminiInteraction,
];

/**
 * Fields that are withheld from a value of no known format. Such a value may be no response at all, but an SDK's
 * client, or an HTTP library's wrapper that holds the request.
 */
const CREDENTIAL_FIELDS = /authorization|cookie|secret|password|api[-_]?key|(auth|access|bearer|session)[-_]?token/i;

/** Extracts the reasoning and tool calls from a model's response, as plain JSON. It is pure, and never throws. */
export function extractReasoning(response: unknown): Reasoning {
  const reasoning = readKnownFormat(response) ?? readUnknownFormat(response);
  const { blocks, toolCalls, ...labels } = reasoning;
  // Each block and call is copied separately, so that a value past `jsonSafe`'s limits cannot turn a whole block or
  // call into placeholder text.
  return {
    ...(jsonSafe(labels) as typeof labels),
    blocks: blocks.map((block) => jsonSafe(block.type === 'unknown' ? unknownBlock(block) : block) as ReasoningBlock),
    toolCalls: toolCalls.map((call) => jsonSafe(call) as ToolCall),
  };
}

function unknownBlock({ value }: { value: unknown }): ReasoningBlock {
  return { type: 'unknown', value: value ?? null };
}

function readKnownFormat(response: unknown): Reasoning | undefined {
  try {
    for (const read of READERS) {
      const reasoning = read(response);
      if (reasoning) return reasoning;
    }
  } catch {
    // A getter in the response threw. It is then kept whole as an unknown format, as far as it can be read.
  }
  return undefined;
}

function readUnknownFormat(response: unknown): Reasoning {
  const blocks = [unknownBlock({ value: jsonSafe(response, CREDENTIAL_FIELDS) })];
  return { format: 'unknown', provider: null, model: null, responseId: null, tokenCount: null, blocks, toolCalls: [] };
}
