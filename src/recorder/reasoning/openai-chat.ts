import { z } from 'zod';
import { hasType, isEmpty, label, parseArguments, ReasoningCollector, type Reasoning } from './collector.js';

export const completionShape = z.object({
  id: label,
  model: label,
  choices: z.array(z.unknown()),
  usage: z
    .object({ completion_tokens_details: z.object({ reasoning_tokens: z.unknown().optional() }).nullish() })
    .nullish(),
});
type Completion = z.output<typeof completionShape>;

const optional = z.unknown().optional();
const id = z.string().nullish();
const fields = z.record(z.string(), z.unknown());

export const choiceShape = z.object({ message: fields });
export const messageShape = z.object({ content: optional, tool_calls: optional, function_call: optional });
export const functionShape = z.object({ name: z.string(), arguments: optional });
export const callShape = z.union([
  z.object({ id, function: functionShape }),
  z.object({ id, custom: z.object({ name: z.string(), input: z.unknown() }) }),
]);

/** Fields that hold reasoning. They are not in OpenAI's own API, but compatible servers add them. */
export const REASONING_FIELDS = ['reasoning_content', 'reasoning'];
/** Fields of a message that are skipped. `parsed` is added by the SDK. */
export const NOT_REASONING = ['role', 'refusal', 'annotations', 'audio', 'parsed'] as const;

/** Reads a response of OpenAI's Chat Completions API, or returns undefined if it is not one. */
export function readChatCompletion(response: unknown): Reasoning | undefined {
  const completion = completionShape.safeParse(response).data;
  if (!completion) return undefined;
  const collector = new ReasoningCollector();
  for (const choice of completion.choices) {
    const message = collector.parseOrKeep(choiceShape, choice)?.message;
    if (!message) continue;
    readMessage(message, collector);
    collector.keepReasoningFields(choice);
  }
  collector.keepReasoningFields(response);
  return chatReasoning([completion], collector);
}

/** Builds the result for one completion or a stream's chunks. The last chunk to give a model, ID or count wins. */
export function chatReasoning(pieces: readonly Completion[], collector: ReasoningCollector): Reasoning {
  const counts = pieces.map(({ usage }) => usage?.completion_tokens_details?.reasoning_tokens);
  return {
    format: 'openai-chat',
    provider: 'openai-compatible',
    model: pieces.findLast((piece) => piece.model)?.model ?? null,
    responseId: pieces.findLast((piece) => piece.id)?.id ?? null,
    tokenCount: collector.tokenCountOrKeep(
      'reasoning_tokens',
      counts.findLast((count) => !isEmpty(count)),
    ),
    ...collector,
  };
}

export function readMessage(message: Record<string, unknown>, collector: ReasoningCollector): void {
  // Some servers send the same text under both names.
  const texts = new Set<string>();
  for (const field of REASONING_FIELDS) {
    const value = message[field];
    if (typeof value === 'string') texts.add(value);
    else if (!isEmpty(value)) collector.addUnknown({ [field]: value });
  }
  for (const text of texts) collector.addText('text', text);

  const known = messageShape.parse(message);
  for (const part of listOf(known.content)) {
    if (typeof part !== 'string' && !hasType(part, ['text', 'refusal'])) collector.addUnknown(part);
  }
  for (const value of listOf(known.tool_calls)) {
    const call = collector.parseOrKeep(callShape, value);
    if (!call) continue;
    if ('custom' in call) collector.addToolCall(call.id, call.custom.name, call.custom.input);
    else collector.addToolCall(call.id, call.function.name, parseArguments(call.function.arguments));
    collector.keepOtherFields(value, call, ['type', 'index']);
  }
  for (const value of listOf(known.function_call)) {
    const call = collector.parseOrKeep(functionShape, value);
    if (call) collector.addToolCall(null, call.name, parseArguments(call.arguments));
  }
  collector.keepOtherFields(message, known, [...REASONING_FIELDS, ...NOT_REASONING]);
}

export function listOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return isEmpty(value) ? [] : [value];
}
