import { canonicalJson } from '../../proofs/json/canonical.js';
import { copyAsJson, randomHex } from './digests.js';
import { NO_POLICY, type PendingEvent, type PendingRecord } from './events.js';
import { label, validated } from './options.js';
import { extractReasoning, type ToolCall } from './reasoning/extract.js';
import { baseRequest, withParameters } from './requests.js';
import type { CallOptions, RecorderOptions } from './types.js';

/**
 * Reasoning larger than this is kept as `hash-only`, so that a hosted chain can take the entry however it is escaped.
 */
const MAX_CONTENT_BYTES = 4 * 1024 * 1024;

export type CaptureOptions = Pick<CallOptions, 'task' | 'requestId' | 'actor' | 'onBehalfOf'>;

export interface Captured {
  /** Pass this as the `requestId` of the calls that this response led to. */
  requestId: string;
  toolCalls: ToolCall[];
}

/** Cuts a name from a model's response to a length that can be recorded. The response may hold any text. */
export function toLabel(text: string | null | undefined): string | undefined {
  return label.safeParse(text?.slice(0, 500).toWellFormed()).data;
}

function proposalEvent(recorder: RecorderOptions, call: CallOptions, toolCall: ToolCall, model?: string): PendingEvent {
  const request = baseRequest(
    recorder,
    { name: toLabel(toolCall.name) ?? 'unnamed', release: model ? { model } : {} },
    { ...call, toolCallId: toLabel(toolCall.id) },
  );
  const event = {
    ...request,
    event_type: 'action.proposed',
    action_id: undefined,
    authority: { ...NO_POLICY, decision: 'not-asked' },
    outcome: { state: 'proposed' },
  };
  try {
    return withParameters(event, copyAsJson(toolCall.parameters));
  } catch {
    return { event: { ...event, outcome: { ...event.outcome, reason: 'bad-parameters' } } };
  }
}

/** Turns a model's response into records to write: a reasoning entry, then an event for each tool call proposed. */
export function captureResponse(
  recorder: RecorderOptions,
  response: unknown,
  options: CaptureOptions,
): Captured & { records: PendingRecord[] } {
  const { format, provider, model, responseId, tokenCount, blocks, toolCalls } = extractReasoning(response);
  // The response's own ID is not used, because an OpenAI-compatible server may give every response the same one.
  const requestId = validated('call', options).requestId ?? randomHex();
  const text = canonicalJson({ format, response_id: responseId, blocks });
  const configuredMode = recorder.reasoning ?? 'full';
  const mode = configuredMode === 'full' && Buffer.byteLength(text) > MAX_CONTENT_BYTES ? 'hash-only' : configuredMode;
  const records = [
    { requestId, provider: toLabel(provider) ?? null, model: toLabel(model) ?? null, tokenCount, mode, text },
    ...toolCalls.map((toolCall) => proposalEvent(recorder, { ...options, requestId }, toolCall, toLabel(model))),
  ];
  return { requestId, toolCalls, records };
}
