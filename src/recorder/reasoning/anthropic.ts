import { z } from 'zod';
import { hasType, label, qualifiedName, ReasoningCollector, type Reasoning } from './collector.js';

export const messageShape = z.object({
  type: z.literal('message'),
  id: label,
  model: label,
  content: z.array(z.unknown()),
  incomplete_content: z.array(z.unknown()).nullish(),
  usage: z.object({ output_tokens_details: z.object({ thinking_tokens: z.unknown().optional() }).nullish() }).nullish(),
});

const call = { id: z.string().nullish(), name: z.string(), input: z.unknown() };

export const blockShape = z.discriminatedUnion('type', [
  z.object({ type: z.literal('thinking'), thinking: z.string(), signature: z.string().nullish() }),
  z.object({ type: z.literal('redacted_thinking'), data: z.string() }),
  z.object({ type: z.literal('tool_use'), ...call, toolset_name: label }),
  z.object({ type: z.literal('mcp_tool_use'), ...call, server_name: label }),
  z.object({ type: z.literal('server_tool_use'), ...call }),
]);

/** Block types that are skipped: the answer itself, tool results, and housekeeping of the conversation. */
export const NOT_REASONING = [
  'text',
  'advisor_tool_result',
  'bash_code_execution_tool_result',
  'code_execution_tool_result',
  'mcp_tool_result',
  'text_editor_code_execution_tool_result',
  'tool_search_tool_result',
  'web_fetch_tool_result',
  'web_search_tool_result',
  'compaction',
  'container_upload',
  'fallback',
  'mcp_tool_listing',
] as const;

/** Reads a response of Anthropic's Messages API, or returns undefined if it is not one. */
export function readAnthropic(response: unknown): Reasoning | undefined {
  const message = messageShape.safeParse(response).data;
  if (!message) return undefined;
  const collector = new ReasoningCollector();
  for (const value of message.content) {
    const block = hasType(value, NOT_REASONING) ? undefined : collector.parseOrKeep(blockShape, value);
    if (block?.type === 'thinking') collector.addText('text', block.thinking, block.signature);
    else if (block?.type === 'redacted_thinking') collector.addOpaque(block.data);
    else if (block) {
      const { toolset_name, server_name } = { toolset_name: null, server_name: null, ...block };
      collector.addToolCall(block.id, qualifiedName(toolset_name ?? server_name, block.name), block.input);
    }
    if (block && !('input' in block)) collector.keepOtherFields(value, block);
  }
  for (const value of message.incomplete_content ?? []) if (!hasType(value, NOT_REASONING)) collector.addUnknown(value);
  collector.keepReasoningFields(response);
  return {
    format: 'anthropic-messages',
    provider: 'anthropic',
    model: message.model ?? null,
    responseId: message.id ?? null,
    tokenCount: collector.tokenCountOrKeep('thinking_tokens', message.usage?.output_tokens_details?.thinking_tokens),
    ...collector,
  };
}
