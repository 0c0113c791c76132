import { z } from 'zod';
import { hasType, label, parseArguments, qualifiedName, ReasoningCollector, type Reasoning } from './collector.js';

export const responseShape = z.object({
  object: z.literal('response'),
  id: label,
  model: label,
  output: z.array(z.unknown()),
  usage: z
    .object({ output_tokens_details: z.object({ reasoning_tokens: z.unknown().optional() }).nullish() })
    .nullish(),
});

const id = z.string().nullish();
const parts = z.array(z.unknown()).nullish();
const optional = z.unknown().optional();

export const partShape = z.object({ type: z.literal(['summary_text', 'reasoning_text']), text: z.string() });

export const itemShape = z.discriminatedUnion('type', [
  z.object({ type: z.literal('reasoning'), summary: parts, content: parts, encrypted_content: z.string().nullish() }),
  z.object({ type: z.literal('message'), content: parts }),
  z.object({ type: z.literal('agent_message'), content: parts }),
  z.object({
    type: z.literal('function_call'),
    call_id: id,
    namespace: label,
    name: z.string(),
    arguments: z.unknown(),
  }),
  z.object({
    type: z.literal('custom_tool_call'),
    call_id: id,
    namespace: label,
    name: z.string(),
    input: z.unknown(),
  }),
  z.object({
    type: z.literal(['mcp_call', 'mcp_approval_request']),
    id,
    server_label: label,
    name: z.string(),
    arguments: z.unknown(),
  }),
  z.object({ type: z.literal('multi_agent_call'), call_id: id, action: z.string(), arguments: z.unknown() }),
  z.object({ type: z.literal('computer_call'), call_id: id, action: optional, actions: optional }),
  z.object({ type: z.literal(['shell_call', 'local_shell_call']), call_id: id, action: z.unknown() }),
  z.object({ type: z.literal('apply_patch_call'), call_id: id, operation: z.unknown() }),
  z.object({ type: z.literal('tool_search_call'), id, call_id: id, arguments: z.unknown() }),
  z.object({ type: z.literal('program'), call_id: id, code: z.unknown() }),
  z.object({ type: z.literal('web_search_call'), id, action: optional }),
  z.object({ type: z.literal('file_search_call'), id, queries: z.unknown() }),
  z.object({ type: z.literal('code_interpreter_call'), id, code: z.unknown() }),
  z.object({ type: z.literal('image_generation_call'), id }),
]);
type Item = z.output<typeof itemShape>;

export const ANSWER_PARTS = ['output_text', 'refusal'] as const;
/** What one agent says to another is that agent's prompt or an answer, not reasoning. */
export const AGENT_MESSAGE_PARTS = [
  ...ANSWER_PARTS,
  ...(['text', 'input_text', 'input_image', 'input_file', 'computer_screenshot', 'encrypted_content'] as const),
];

/** Item types that are skipped: tool results, and housekeeping of the conversation. */
export const NOT_REASONING = [
  'apply_patch_call_output',
  'computer_call_output',
  'custom_tool_call_output',
  'function_call_output',
  'local_shell_call_output',
  'multi_agent_call_output',
  'program_output',
  'shell_call_output',
  'tool_search_output',
  'additional_tools',
  'compaction',
  'mcp_approval_response',
  'mcp_list_tools',
] as const;

/** Reads a response of OpenAI's Responses API, or returns undefined if it is not one. */
export function readOpenAiResponse(value: unknown): Reasoning | undefined {
  const response = responseShape.safeParse(value).data;
  if (!response) return undefined;
  const collector = new ReasoningCollector();
  for (const raw of response.output) {
    const item = hasType(raw, NOT_REASONING) ? undefined : collector.parseOrKeep(itemShape, raw);
    if (item?.type === 'reasoning') {
      for (const part of [...(item.summary ?? []), ...(item.content ?? [])]) readPart(part, collector);
      collector.addOpaque(item.encrypted_content);
      collector.keepOtherFields(raw, item, ['id', 'status', 'agent']);
    } else if (item?.type === 'message' || item?.type === 'agent_message') {
      const skipped = item.type === 'message' ? ANSWER_PARTS : AGENT_MESSAGE_PARTS;
      for (const part of item.content ?? []) if (!hasType(part, skipped)) readPart(part, collector);
    } else if (item) readCall(item, collector);
  }
  return {
    format: 'openai-responses',
    provider: 'openai',
    model: response.model ?? null,
    responseId: response.id ?? null,
    tokenCount: collector.tokenCountOrKeep('reasoning_tokens', response.usage?.output_tokens_details?.reasoning_tokens),
    ...collector,
  };
}

function readPart(value: unknown, collector: ReasoningCollector): void {
  const part = collector.parseOrKeep(partShape, value);
  if (!part) return;
  collector.addText(part.type === 'summary_text' ? 'summary' : 'text', part.text);
  collector.keepOtherFields(value, part);
}

function readCall(
  item: Exclude<Item, { type: 'reasoning' | 'message' | 'agent_message' }>,
  collector: ReasoningCollector,
): void {
  const { type, id, call_id: callId, ...fields } = { id: null, call_id: null, ...item };
  const { namespace, server_label } = { namespace: null, server_label: null, ...item };
  if ('name' in item) {
    const parameters = item.type === 'custom_tool_call' ? item.input : parseArguments(item.arguments);
    collector.addToolCall(callId ?? id, qualifiedName(namespace ?? server_label, item.name), parameters);
  } else if (item.type === 'multi_agent_call')
    collector.addToolCall(callId, qualifiedName('multi_agent', item.action), parseArguments(item.arguments));
  // A built-in tool has no name but its type.
  else collector.addToolCall(callId ?? id, type.replace(/_call$/, ''), fields);
}
