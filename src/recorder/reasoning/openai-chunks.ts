import { z } from 'zod';
import { isEmpty, ReasoningCollector, type Reasoning } from './collector.js';
import { chatReasoning, completionShape, listOf, readMessage, REASONING_FIELDS } from './openai-chat.js';

const piece = z.string().nullish();

export const chunkChoiceShape = z.object({
  index: z.number().nullish(),
  delta: z.record(z.string(), z.unknown()).nullish(),
});
const functionPieceShape = z.object({ name: piece, arguments: piece });
export const callPieceShape = z.object({
  index: z.number().nullish(),
  id: piece,
  function: functionPieceShape.nullish(),
  custom: z.object({ name: piece, input: piece }).nullish(),
});

interface PartialCall {
  index?: number | null;
  id?: string | null;
  name?: string | null;
  text: string;
  isCustom: boolean;
}

/** Assembles one choice's message from its streamed deltas. */
class MessageAssembler {
  readonly #texts: Record<string, string> = {};
  readonly #calls: PartialCall[] = [];
  readonly #collector: ReasoningCollector;

  constructor(collector: ReasoningCollector) {
    this.#collector = collector;
  }

  add({ tool_calls: calls, function_call: legacy, ...rest }: Record<string, unknown>): void {
    for (const field of REASONING_FIELDS) {
      const text = rest[field];
      if (typeof text !== 'string') continue;
      this.#texts[field] = (this.#texts[field] ?? '') + text;
      delete rest[field];
    }
    for (const call of listOf(calls)) this.#addCall(call);
    if (!isEmpty(legacy)) this.#addCall({ index: -1, function: legacy });
    readMessage(rest, this.#collector);
  }

  finish(): void {
    const calls = this.#calls.map(({ id, name, text, isCustom }) =>
      isCustom ? { id, custom: { name, input: text } } : { id, function: { name, arguments: text } },
    );
    readMessage({ ...this.#texts, tool_calls: calls }, this.#collector);
  }

  #addCall(value: unknown): void {
    const part = this.#collector.parseOrKeep(callPieceShape, value);
    if (!part) return;
    let call = this.#calls.findLast(({ index }) => index === part.index);
    // Some servers give every call the same index, or none, and then only a new id tells them apart.
    if (!call || (part.id && call.id && part.id !== call.id)) {
      call = { index: part.index, text: '', isCustom: false };
      this.#calls.push(call);
    }
    call.id ||= part.id;
    call.name ||= part.function?.name ?? part.custom?.name;
    call.text += part.function?.arguments ?? part.custom?.input ?? '';
    call.isCustom ||= Boolean(part.custom);
    this.#collector.keepOtherFields(value, part, ['type']);
  }
}

/**
 * Reads the chunks of a streamed chat completion. They are assembled here because the SDK's own assembler keeps only
 * the last delta of a field that it does not know, and so loses reasoning.
 */
export function readChatChunks(response: unknown): Reasoning | undefined {
  const chunks = z.array(completionShape).min(1).safeParse(response).data;
  if (!chunks) return undefined;
  const collector = new ReasoningCollector();
  const assemblers = new Map<number, MessageAssembler>();
  for (const value of chunks.flatMap((chunk) => chunk.choices)) {
    const choice = collector.parseOrKeep(chunkChoiceShape, value);
    if (!choice) continue;
    const index = choice.index ?? 0;
    if (!assemblers.has(index)) assemblers.set(index, new MessageAssembler(collector));
    if (choice.delta) assemblers.get(index)!.add(choice.delta);
    const { message } = value as { message?: unknown };
    if (!isEmpty(message)) collector.addUnknown({ message });
    collector.keepReasoningFields(value);
  }
  for (const [, assembler] of [...assemblers].sort(([a], [b]) => a - b)) assembler.finish();
  for (const chunk of response as unknown[]) collector.keepReasoningFields(chunk);
  return chatReasoning(chunks, collector);
}
