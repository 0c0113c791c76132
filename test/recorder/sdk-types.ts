// Compiled, never run. It fails when an SDK renames or retypes a field that is read, or gains a block or a field.
import type Anthropic from '@anthropic-ai/sdk';
import type * as Google from '@google/genai';
import { generateText, tool, type InferToolInput, type LanguageModel } from 'ai';
import type OpenAI from 'openai';
import { z } from 'zod';
import type { Recorder } from '../../dist/src/index.js';
import type * as anthropic from '../../dist/src/recorder/reasoning/anthropic.js';
import type * as interactions from '../../dist/src/recorder/reasoning/gemini-interactions.js';
import type * as gemini from '../../dist/src/recorder/reasoning/gemini.js';
import type * as chat from '../../dist/src/recorder/reasoning/openai-chat.js';
import type * as chunks from '../../dist/src/recorder/reasoning/openai-chunks.js';
import type * as responses from '../../dist/src/recorder/reasoning/openai-responses.js';

/** The path of every field, behind the `type` of the object that has it. Lists are not entered. */
type Paths<T, Depth extends unknown[] = []> = Depth['length'] extends 3
  ? never
  : T extends readonly unknown[]
    ? never
    : T extends object
      ? { [K in keyof T & string]-?: `${K}` | `${K}.${Paths<T[K], [...Depth, 0]>}` }[keyof T & string]
      : never;
type Tagged<T> = T extends { type: infer Tag extends string } ? `${Tag}:${Paths<T>}` : Paths<T>;

/** What is wrong: values of the SDK that the shape would refuse, and fields of the shape that the SDK lacks. */
type Misfit<Sdk, Shape, Ours = z.output<Shape>> = Exclude<Sdk, Ours> | Exclude<Tagged<Ours>, Tagged<Sdk>>;
type Untagged<T> = T extends unknown ? Omit<T, 'type'> : never;
type Except<Union, Types extends readonly string[]> = Exclude<Union, { type: Types[number] }>;
type OtherFields<Sdk, Shape, Ignored extends readonly string[]> = Exclude<
  keyof Sdk,
  keyof z.output<Shape> | Ignored[number]
>;
type None<Wrong extends never> = Wrong;

type Block = Anthropic.ContentBlock | Anthropic.Beta.BetaContentBlock;
export type Messages = [
  None<Misfit<Anthropic.Message | Anthropic.Beta.BetaMessage, typeof anthropic.messageShape>>,
  None<Misfit<Except<Block, typeof anthropic.NOT_REASONING>, typeof anthropic.blockShape>>,
  None<Exclude<(typeof anthropic.NOT_REASONING)[number], Block['type']>>,
];

type Item = OpenAI.Responses.ResponseOutputItem | OpenAI.Beta.Responses.BetaResponseOutputItem;
type AgentPart = Extract<Item, { type: 'agent_message' }>['content'][number];
type Part = OpenAI.Responses.ResponseReasoningItem.Summary | OpenAI.Responses.ResponseReasoningItem.Content;
export type Responses = [
  None<Misfit<OpenAI.Responses.Response, typeof responses.responseShape>>,
  None<Misfit<Except<Item, typeof responses.NOT_REASONING>, typeof responses.itemShape>>,
  None<Exclude<(typeof responses.NOT_REASONING)[number], Item['type']>>,
  None<Misfit<Part, typeof responses.partShape>>,
  None<Misfit<Except<AgentPart, typeof responses.AGENT_MESSAGE_PARTS>, typeof responses.partShape>>,
  None<Except<OpenAI.Responses.ResponseOutputMessage['content'][number], typeof responses.ANSWER_PARTS>>,
];

type Choice = OpenAI.ChatCompletionChunk.Choice;
export type Chat = [
  None<Misfit<OpenAI.ChatCompletion, typeof chat.completionShape>>,
  None<Misfit<OpenAI.ChatCompletionChunk, typeof chat.completionShape>>,
  None<Exclude<keyof z.output<typeof chat.choiceShape>, keyof OpenAI.ChatCompletion.Choice>>,
  None<Misfit<OpenAI.ChatCompletionMessage, typeof chat.messageShape>>,
  None<OtherFields<OpenAI.ChatCompletionMessage, typeof chat.messageShape, typeof chat.NOT_REASONING>>,
  None<Misfit<Untagged<OpenAI.ChatCompletionMessageToolCall>, typeof chat.callShape>>,
  None<Misfit<OpenAI.ChatCompletionMessage.FunctionCall, typeof chat.functionShape>>,
  None<Exclude<keyof z.output<typeof chunks.chunkChoiceShape>, keyof Choice>>,
  None<OtherFields<Choice['delta'], typeof chat.messageShape, typeof chat.NOT_REASONING>>,
  // The SDK has no type for the pieces of a custom call.
  None<
    Exclude<Misfit<OpenAI.ChatCompletionChunk.Choice.Delta.ToolCall, typeof chunks.callPieceShape>, `custom${string}`>
  >,
];

export type Gemini = [
  None<Misfit<Google.GenerateContentResponse, typeof gemini.responseShape>>,
  None<Misfit<Google.Candidate, typeof gemini.candidateShape>>,
  None<Misfit<Google.Part, typeof gemini.partShape>>,
  None<OtherFields<Google.Part, typeof gemini.partShape, typeof gemini.NOT_REASONING>>,
];

type Step = Google.Interactions.Step;
type StreamEvent = Exclude<Google.Interactions.InteractionSSEEvent, { event_type: 'error' }>;
export type Interactions = [
  None<Misfit<Google.Interactions.Interaction, typeof interactions.interactionShape>>,
  None<Misfit<Except<Step, typeof interactions.NOT_REASONING>, typeof interactions.stepShape>>,
  None<Exclude<(typeof interactions.NOT_REASONING)[number], Step['type']>>,
  None<Misfit<StreamEvent, typeof interactions.eventShape>>,
];

export type TheCheckCanFail = [
  // @ts-expect-error A field that is misspelt, though optional.
  None<Misfit<Google.GenerateContentResponse, z.ZodType<{ usageMetadata?: { thoughtTokenCount?: number } }>>>,
  // @ts-expect-error A field of another type.
  None<Misfit<Anthropic.ThinkingBlock, z.ZodType<{ type: 'thinking'; thinking: number }>>>,
  // @ts-expect-error Blocks that are neither read nor known to be no reasoning.
  None<Misfit<Except<Block, ['text']>, typeof anthropic.blockShape>>,
];

export async function vercelToolsKeepTheirTypes(recorder: Recorder, model: LanguageModel): Promise<number | undefined> {
  const pay = tool({ inputSchema: z.object({ on: z.coerce.date() }), execute: ({ on }) => on.getTime() });
  const tools = recorder.guardVercelTools(
    { pay },
    { pay: { resource: ({ on }) => `day/${on}` } },
    ({ toolCallId }) => ({
      task: toolCallId,
    }),
  );
  // @ts-expect-error The input is still typed.
  const input: InferToolInput<typeof tools.pay> = { on: 'today' };
  // @ts-expect-error There is no such tool.
  recorder.guardVercelTools({ pay }, { pey: {} });
  return (await generateText({ model, tools, prompt: String(input) })).staticToolResults[0]?.output;
}
