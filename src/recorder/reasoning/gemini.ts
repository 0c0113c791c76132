import { z } from 'zod';
import { Found, isEmpty, label, type Reasoning } from './found.js';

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

/** Media, and what tools gave back. In a part marked as a thought they are kept. */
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

/** Reads one response, or the chunks of a streamed one. */
export function readGemini(response: unknown): Reasoning | undefined {
  const isStream = Array.isArray(response);
  const values: unknown[] = isStream ? response : [response];
  const chunks = z.array(responseShape).min(1).safeParse(values).data;
  if (!chunks) return undefined;
  const found = new Found();
  if (!isStream) readParts(earlierTurns(chunks[0]!.automaticFunctionCallingHistory ?? []), found, false);

  const partsByCandidate = new Map<number, unknown[]>();
  for (const chunk of chunks) {
    for (const [position, value] of (chunk.candidates ?? []).entries()) {
      const candidate = found.read(candidateShape, value);
      if (!candidate) continue;
      const index = candidate.index ?? position;
      const parts = partsByCandidate.get(index) ?? [];
      parts.push(...(candidate.content?.parts ?? []));
      partsByCandidate.set(index, parts);
      found.strayReasoning(value);
    }
  }
  for (const [, parts] of [...partsByCandidate].sort(([a], [b]) => a - b)) readParts(parts, found, isStream);
  for (const value of values) found.strayReasoning(value);

  // Each chunk's count is the total so far.
  const count = chunks.map((chunk) => chunk.usageMetadata?.thoughtsTokenCount).findLast((value) => !isEmpty(value));
  return {
    format: 'gemini',
    provider: 'google',
    model: chunks.findLast((chunk) => chunk.modelVersion)?.modelVersion ?? null,
    responseId: chunks.findLast((chunk) => chunk.responseId)?.responseId ?? null,
    tokenCount: found.count('thoughtsTokenCount', count),
    ...found,
  };
}

/** When the SDK calls tools by itself, the model's turns since the user last spoke belong to this response. */
function earlierTurns(history: readonly z.output<typeof contentShape>[]): unknown[] {
  const isResult = (part: unknown): boolean => Object.hasOwn(Object(part) as object, 'functionResponse');
  const prompt = history.findLastIndex(({ role, parts }) => role !== 'model' && !parts?.some(isResult));
  return history.slice(prompt + 1).flatMap(({ parts }) => parts ?? []);
}

function readParts(parts: readonly unknown[], found: Found, isStream: boolean): void {
  const firstBlock = found.blocks.length;
  /** The pieces of arguments of a call that is still arriving. */
  let pieces: unknown[] | undefined;
  for (const value of parts) {
    const part = found.read(partShape, value);
    if (!part) continue;
    if (part.thought && part.text) {
      const last = found.blocks.at(-1);
      const goesOn = isStream && found.blocks.length > firstBlock && last?.type === 'summary' && !last.signature;
      if (goesOn) found.blocks.pop();
      found.text('summary', (goesOn ? last.text : '') + part.text, part.thoughtSignature);
    } else found.opaque(part.thoughtSignature);

    const { functionCall: call, toolCall, executableCode: code } = part;
    if (call?.name) {
      pieces = (call.partialArgs ?? (call.willContinue && !call.args)) ? [...(call.partialArgs ?? [])] : undefined;
      found.call(call.id, call.name, pieces ? { ...(call.args as object), partialArgs: pieces } : (call.args ?? {}));
    } else if (call && pieces && !call.args) pieces.push(...(call.partialArgs ?? []));
    else if (call) found.unknown({ functionCall: call });
    if (toolCall) found.call(toolCall.id, toolCall.toolType ?? 'toolCall', toolCall.args ?? {});
    if (code) found.call(code.id, 'code_execution', { language: code.language, code: code.code });
    found.otherFields(value, part, part.thought ? [] : NOT_REASONING);
  }
}
