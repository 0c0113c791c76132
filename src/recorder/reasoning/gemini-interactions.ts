import { z } from 'zod';
import { isJsonObject, type JsonObject } from '../../../proofs/json/strict.js';
import {
  hasType,
  isEmpty,
  label,
  parseArguments,
  qualifiedName,
  ReasoningCollector,
  type Reasoning,
} from './collector.js';

const optional = z.unknown().optional();
const text = z.string().nullish();
const list = z.array(z.unknown()).nullish();
const usage = z.object({ total_thought_tokens: optional }).nullish().catch(null);

export const interactionShape = z.object({ id: label, model: label, agent: label, steps: list, usage });

export const eventShape = z.discriminatedUnion('event_type', [
  z.object({ event_type: z.literal(['interaction.created', 'interaction.completed']), interaction: interactionShape }),
  z.object({ event_type: z.literal('interaction.status_update'), usage }),
  z.object({ event_type: z.literal('step.start'), index: z.number(), step: z.unknown() }),
  z.object({ event_type: z.literal('step.delta'), index: z.number(), delta: z.unknown() }),
  z.object({ event_type: z.literal('step.stop'), usage }),
]);

const builtIn = { id: text, signature: text };
export const stepShape = z.discriminatedUnion('type', [
  z.object({ type: z.literal('thought'), summary: list, signature: text }),
  z.object({ type: z.literal('function_call'), id: text, name: z.string(), arguments: optional }),
  z.object({
    type: z.literal('mcp_server_tool_call'),
    id: text,
    name: z.string(),
    server_name: text,
    arguments: optional,
  }),
  z.object({ type: z.literal(['file_search_call', 'processing_call']), ...builtIn }),
  z.object({
    type: z.literal([
      'code_execution_call',
      'google_maps_call',
      'google_search_call',
      'retrieval_call',
      'url_context_call',
    ]),
    ...builtIn,
    arguments: optional,
  }),
]);

/** Step types that are skipped: the prompt, the answer and tool results. */
export const NOT_REASONING = [
  'user_input',
  'model_output',
  'code_execution_result',
  'file_search_result',
  'function_result',
  'google_maps_result',
  'google_search_result',
  'mcp_server_tool_result',
  'processing_result',
  'retrieval_result',
  'url_context_result',
] as const;

/** The answer's own parts, which stand among the steps in the API's earlier `outputs`. */
const ANSWER_PARTS = ['text', 'image', 'audio', 'video', 'document'];

type Interaction = z.output<typeof interactionShape>;

/** Reads a response of Gemini's Interactions API, or the events of a streamed one. Returns undefined for neither. */
export function readGeminiInteraction(response: unknown): Reasoning | undefined {
  const collector = new ReasoningCollector();
  const interaction = Array.isArray(response) ? assemble(response, collector) : parseWhole(response);
  if (!interaction) return undefined;
  const steps = interaction.steps ?? [];
  // A stored interaction also lists its input, in which the thoughts and calls are those of earlier turns.
  const prompt = steps.findLastIndex((step) => hasType(step, ['user_input']));
  for (const step of steps.slice(prompt + 1)) readStep(step, collector);
  collector.keepReasoningFields(response);
  return {
    format: 'gemini-interactions',
    provider: 'google',
    model: interaction.model ?? interaction.agent ?? null,
    responseId: interaction.id ?? null,
    tokenCount: collector.tokenCountOrKeep('total_thought_tokens', interaction.usage?.total_thought_tokens),
    ...collector,
  };
}

function parseWhole(response: unknown): Interaction | undefined {
  if (!isJsonObject(response) || typeof response.status !== 'string') return undefined;
  const { steps, outputs, object } = response;
  if (!Array.isArray(steps) && !Array.isArray(outputs) && object !== 'interaction') return undefined;
  return interactionShape.safeParse({ ...response, steps: isEmpty(steps) ? outputs : steps }).data;
}

function readStep(value: unknown, collector: ReasoningCollector): void {
  if (hasType(value, NOT_REASONING) || hasType(value, ANSWER_PARTS)) return;
  const step = collector.parseOrKeep(stepShape, value);
  if (!step) return;
  if (step.type === 'thought') {
    for (const part of step.summary ?? []) {
      if (isText(part)) collector.addText('summary', part.text);
      else collector.addUnknown(part);
    }
    collector.addOpaque(step.signature);
    return collector.keepOtherFields(value, step);
  }
  const parameters = parseArguments('arguments' in step ? step.arguments : undefined) ?? {};
  const server = 'server_name' in step ? step.server_name : undefined;
  // A built-in tool has no name but its type.
  const name = 'name' in step ? qualifiedName(server, step.name) : step.type.replace(/_call$/, '');
  collector.addToolCall(step.id, name, parameters);
  if ('signature' in step) collector.addOpaque(step.signature);
}

function isText(part: unknown): part is { text: string } {
  return isJsonObject(part) && part.type === 'text' && typeof part.text === 'string';
}

/** Builds the interaction from its events, since the SDK has no assembler and the last event need not list the steps. */
function assemble(values: readonly unknown[], collector: ReasoningCollector): Interaction | undefined {
  if (!values.some((value) => eventShape.safeParse(value).success)) return undefined;
  const whole: Interaction = {};
  const steps = new Map<number, JsonObject>();
  for (const value of values) {
    const event = collector.parseOrKeep(eventShape, value);
    if (!event) continue;
    if ('interaction' in event) {
      for (const [name, field] of Object.entries(event.interaction))
        if (!isEmpty(field)) Object.assign(whole, { [name]: field });
    } else if ('usage' in event) whole.usage = event.usage ?? whole.usage;
    else if (event.event_type === 'step.start') steps.set(event.index, copyStep(event.step));
    else if (event.event_type === 'step.delta') addDelta(steps.get(event.index), event.delta, collector);
  }
  const streamed = [...steps].sort(([a], [b]) => a - b).map(([, step]) => step);
  return { ...whole, steps: streamed.length > 0 ? streamed : whole.steps };
}

/** Deltas are added to the copy, so that the caller's events stay as they are. */
function copyStep(step: unknown): JsonObject {
  if (!isJsonObject(step)) return { step };
  return Array.isArray(step.summary) ? { ...step, summary: [...(step.summary as unknown[])] } : { ...step };
}

function addDelta(step: JsonObject | undefined, delta: unknown, collector: ReasoningCollector): void {
  if (hasType(step, NOT_REASONING)) return;
  if (!step || !isJsonObject(delta)) return collector.addUnknown(delta);
  const summary = step.type === 'thought' ? (step.summary ??= []) : undefined;
  const joined = (earlier: unknown, piece: unknown): unknown =>
    typeof earlier === 'string' && typeof piece === 'string' ? earlier + piece : (piece ?? earlier);

  if (delta.type === 'arguments_delta') step.arguments = joined(step.arguments, delta.arguments);
  else if (delta.type === 'thought_signature' && summary) step.signature = delta.signature ?? step.signature;
  else if (delta.type === 'thought_summary' && Array.isArray(summary)) {
    const [last, { content }] = [summary.at(-1) as unknown, delta];
    if (isText(last) && isText(content)) summary[summary.length - 1] = { type: 'text', text: last.text + content.text };
    else if (!isEmpty(content)) summary.push(content);
  } else if (delta.type === step.type) Object.assign(step, delta);
  else collector.addUnknown(delta);
}
