import { z } from 'zod';
import { isEmpty, label, ReasoningCollector, type Reasoning } from './collector.js';

const optional = z.unknown().optional();
const text = z.string().nullish();
const contentShape = z.object({ role: text, parts: z.array(z.unknown()).nullish() });

export const responseShape = z
  .object({
    responseId: label,
    modelVersion: label,
    candidates: z.array(z.unknown()).nullish(),
    automaticFunctionCallingHistory: z.array(contentShape).nullish(),
    promptFeedback: optional,
    usageMetadata: z.object({ thoughtsTokenCount: optional }).nullish(),
  })
  .refine((response) => response.candidates ?? response.promptFeedback ?? response.usageMetadata);

export const candidateShape = z.object({ index: z.number().nullish(), content: contentShape.nullish() });

export const partShape = z.object({
  text,
  thought: z.boolean().nullish(),
  thoughtSignature: text,
  functionCall: z
    .object({
      id: text,
      name: text,
      args: optional,
      partialArgs: z.array(z.unknown()).nullish(),
      willContinue: z.boolean().nullish(),
    })
    .nullish(),
  toolCall: z.object({ id: text, toolType: text, args: optional }).nullish(),
  executableCode: z.object({ id: text, language: optional, code: optional }).nullish(),
});

/** Fields that are skipped: media and tool results. In a part that is marked as a thought, they are kept. */
export const NOT_REASONING = [
  'audioTranscription',
  'codeExecutionResult',
  'fileData',
  'functionResponse',
  'inlineData',
  'mediaProcessing',
  'mediaResolution',
  'partMetadata',
  'speechMetadata',
  'toolResponse',
  'videoMetadata',
] as const;

/** Reads a Gemini response, or the chunks of a streamed one. Returns undefined if it is neither. */
export function readGemini(response: unknown): Reasoning | undefined {
  const isStream = Array.isArray(response);
  const values: unknown[] = isStream ? response : [response];
  const chunks = z.array(responseShape).min(1).safeParse(values).data;
  if (!chunks) return undefined;
  const collector = new ReasoningCollector();
  if (!isStream) readParts(earlierModelParts(chunks[0]!.automaticFunctionCallingHistory ?? []), collector, false);

  const partsByCandidate = new Map<number, unknown[]>();
  for (const chunk of chunks) {
    for (const [position, value] of (chunk.candidates ?? []).entries()) {
      const candidate = collector.parseOrKeep(candidateShape, value);
      if (!candidate) continue;
      const index = candidate.index ?? position;
      const parts = partsByCandidate.get(index) ?? [];
      parts.push(...(candidate.content?.parts ?? []));
      partsByCandidate.set(index, parts);
      collector.keepReasoningFields(value);
    }
  }
  for (const [, parts] of [...partsByCandidate].sort(([a], [b]) => a - b)) readParts(parts, collector, isStream);
  for (const value of values) collector.keepReasoningFields(value);

  // Each chunk's count is a running total, so the last one is used.
  const count = chunks.map((chunk) => chunk.usageMetadata?.thoughtsTokenCount).findLast((value) => !isEmpty(value));
  return {
    format: 'gemini',
    provider: 'google',
    model: chunks.findLast((chunk) => chunk.modelVersion)?.modelVersion ?? null,
    responseId: chunks.findLast((chunk) => chunk.responseId)?.responseId ?? null,
    tokenCount: collector.tokenCountOrKeep('thoughtsTokenCount', count),
    ...collector,
  };
}

/**
 * The parts of the conversation since the user's last message. When the SDK calls tools automatically, these belong to
 * this response.
 */
function earlierModelParts(history: readonly z.output<typeof contentShape>[]): unknown[] {
  const isResult = (part: unknown): boolean => Object.hasOwn(Object(part) as object, 'functionResponse');
  const prompt = history.findLastIndex(({ role, parts }) => role !== 'model' && !parts?.some(isResult));
  return history.slice(prompt + 1).flatMap(({ parts }) => parts ?? []);
}

function readParts(parts: readonly unknown[], collector: ReasoningCollector, isStream: boolean): void {
  const firstBlock = collector.blocks.length;
  /** The argument fragments of a call that is still being streamed. */
  let partialArgs: unknown[] | undefined;
  for (const value of parts) {
    const part = collector.parseOrKeep(partShape, value);
    if (!part) continue;
    if (part.thought && part.text) {
      const last = collector.blocks.at(-1);
      const continuesLast =
        isStream && collector.blocks.length > firstBlock && last?.type === 'summary' && !last.signature;
      if (continuesLast) collector.blocks.pop();
      collector.addText('summary', (continuesLast ? last.text : '') + part.text, part.thoughtSignature);
    } else collector.addOpaque(part.thoughtSignature);

    const { functionCall: call, toolCall, executableCode: code } = part;
    if (call?.name) {
      partialArgs = (call.partialArgs ?? (call.willContinue && !call.args)) ? [...(call.partialArgs ?? [])] : undefined;
      collector.addToolCall(
        call.id,
        call.name,
        partialArgs ? { ...(call.args as object), partialArgs } : (call.args ?? {}),
      );
    } else if (call && partialArgs && !call.args) partialArgs.push(...(call.partialArgs ?? []));
    else if (call) collector.addUnknown({ functionCall: call });
    if (toolCall) collector.addToolCall(toolCall.id, toolCall.toolType ?? 'toolCall', toolCall.args ?? {});
    if (code) collector.addToolCall(code.id, 'code_execution', { language: code.language, code: code.code });
    collector.keepOtherFields(value, part, part.thought ? [] : NOT_REASONING);
  }
}
