import { readAnthropic } from './anthropic.js';
import type { Reasoning, ReasoningBlock, ToolCall } from './found.js';
import { readGemini } from './gemini.js';
import { jsonSafe } from './json-safe.js';
import { readChatCompletion } from './openai-chat.js';
import { readChatChunks } from './openai-chunks.js';
import { readOpenAiResponse } from './openai-responses.js';

export type { Reasoning, ReasoningBlock, ToolCall };

const READERS = [readAnthropic, readOpenAiResponse, readChatCompletion, readChatChunks, readGemini];

/** What is no response may be an SDK's client, or an HTTP library's wrapper with the request in it. */
const CREDENTIALS = /authorization|cookie|secret|password|api[-_]?key|(auth|access|bearer|session)[-_]?token/i;

/** The reasoning and tool calls in a model's response, as plain JSON. Pure, and never throws. */
export function extractReasoning(response: unknown): Reasoning {
  const reasoning = readKnown(response) ?? unknownShape(response);
  const { blocks, toolCalls, ...labels } = reasoning;
  // Copied apart, so that a value past the copy's limits cannot take the place of a block or a call.
  return {
    ...(jsonSafe(labels) as typeof labels),
    blocks: blocks.map((block) => jsonSafe(block.type === 'unknown' ? withValue(block) : block) as ReasoningBlock),
    toolCalls: toolCalls.map((call) => jsonSafe(call) as ToolCall),
  };
}

function withValue({ value }: { value: unknown }): ReasoningBlock {
  return { type: 'unknown', value: value ?? null };
}

function readKnown(response: unknown): Reasoning | undefined {
  try {
    for (const read of READERS) {
      const reasoning = read(response);
      if (reasoning) return reasoning;
    }
  } catch {
    // A getter threw, so the response is kept whole, as far as it can be read.
  }
  return undefined;
}

function unknownShape(response: unknown): Reasoning {
  const blocks = [withValue({ value: jsonSafe(response, CREDENTIALS) })];
  return { format: 'unknown', provider: null, model: null, responseId: null, tokenCount: null, blocks, toolCalls: [] };
}
