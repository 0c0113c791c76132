import { z } from 'zod';
import { Found, hasType, isEmpty, label, parseArguments, type Reasoning } from './found.js';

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

/** Not in OpenAI's own API: compatible servers add them. */
export const REASONING_FIELDS = ['reasoning_content', 'reasoning'];
/** `parsed` is the SDK's own addition. */
export const NOT_REASONING = ['role', 'refusal', 'annotations', 'audio', 'parsed'] as const;

export function readChatCompletion(response: unknown): Reasoning | undefined {
  const completion = completionShape.safeParse(response).data;
  if (!completion) return undefined;
  const found = new Found();
  for (const choice of completion.choices) {
    const message = found.read(choiceShape, choice)?.message;
    if (!message) continue;
    readMessage(message, found);
    found.strayReasoning(choice);
  }
  found.strayReasoning(response);
  return chatReasoning([completion], found);
}

/** Of a stream's chunks, the last to give a value counts. */
export function chatReasoning(pieces: readonly Completion[], found: Found): Reasoning {
  const counts = pieces.map(({ usage }) => usage?.completion_tokens_details?.reasoning_tokens);
  return {
    format: 'openai-chat',
    provider: 'openai-compatible',
    model: pieces.findLast((piece) => piece.model)?.model ?? null,
    responseId: pieces.findLast((piece) => piece.id)?.id ?? null,
    tokenCount: found.count(
      'reasoning_tokens',
      counts.findLast((count) => !isEmpty(count)),
    ),
    ...found,
  };
}

export function readMessage(message: Record<string, unknown>, found: Found): void {
  // Some servers send the same text under both names.
  const texts = new Set<string>();
  for (const field of REASONING_FIELDS) {
    const value = message[field];
    if (typeof value === 'string') texts.add(value);
    else if (!isEmpty(value)) found.unknown({ [field]: value });
  }
  for (const text of texts) found.text('text', text);

  const known = messageShape.parse(message);
  for (const part of listOf(known.content)) {
    if (typeof part !== 'string' && !hasType(part, ['text', 'refusal'])) found.unknown(part);
  }
  for (const value of listOf(known.tool_calls)) {
    const call = found.read(callShape, value);
    if (!call) continue;
    if ('custom' in call) found.call(call.id, call.custom.name, call.custom.input);
    else found.call(call.id, call.function.name, parseArguments(call.function.arguments));
    found.otherFields(value, call, ['type', 'index']);
  }
  for (const value of listOf(known.function_call)) {
    const call = found.read(functionShape, value);
    if (call) found.call(null, call.name, parseArguments(call.arguments));
  }
  found.otherFields(message, known, [...REASONING_FIELDS, ...NOT_REASONING]);
}

export function listOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return isEmpty(value) ? [] : [value];
}
