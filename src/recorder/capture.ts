import { canonicalJson } from '../../proofs/json/canonical.js';
import { copyAsJson, randomHex } from './digests.js';
import { NO_POLICY, type Draft, type EventDraft } from './events.js';
import { checked, label } from './options.js';
import { extractReasoning, type ToolCall } from './reasoning/extract.js';
import { bareRequest, withParameters } from './requests.js';
import type { CallOptions, RecorderOptions } from './types.js';

/** Past this only the hash is kept: a hosted chain must be able to take the entry, however it is escaped. */
const MAX_CONTENT_BYTES = 4 * 1024 * 1024;

export type CaptureOptions = Pick<CallOptions, 'task' | 'requestId' | 'actor' | 'onBehalfOf'>;

export interface Captured {
  /** Give it to the calls that this response led to. */
  requestId: string;
  toolCalls: ToolCall[];
}

/** A response is somebody else's text, so a name in it may be of any length. */
function labelOf(text: string | null): string | undefined {
  return label.safeParse(text?.slice(0, 500).toWellFormed()).data;
}

function proposal(recorder: RecorderOptions, call: CallOptions, toolCall: ToolCall, model?: string): EventDraft {
  const bare = bareRequest(
    recorder,
    { name: labelOf(toolCall.name) ?? 'unnamed', release: model ? { model } : {} },
    call,
  );
  const event = {
    ...bare,
    event_type: 'action.proposed',
    action_id: undefined,
    action: { ...bare.action, tool_call_id: labelOf(toolCall.id) },
    authority: { ...NO_POLICY, decision: 'not-asked' },
    outcome: { state: 'proposed' },
  };
  try {
    return withParameters(event, copyAsJson(toolCall.parameters));
  } catch {
    return { event: { ...event, outcome: { ...event.outcome, reason: 'bad-parameters' } } };
  }
}

/** A reasoning entry, and then one for each tool call that the model proposed. */
export function capture(
  recorder: RecorderOptions,
  response: unknown,
  options: CaptureOptions,
): Captured & { drafts: Draft[] } {
  const { format, provider, model, responseId, tokenCount, blocks, toolCalls } = extractReasoning(response);
  // A compatible server may give every response the same ID.
  const requestId = checked('call', options).requestId ?? randomHex();
  const text = canonicalJson({ format, response_id: responseId, blocks });
  const wanted = recorder.reasoning ?? 'full';
  const mode = wanted === 'full' && Buffer.byteLength(text) > MAX_CONTENT_BYTES ? 'hash-only' : wanted;
  const drafts = [
    { requestId, provider: labelOf(provider) ?? null, model: labelOf(model) ?? null, tokenCount, mode, text },
    ...toolCalls.map((toolCall) => proposal(recorder, { ...options, requestId }, toolCall, labelOf(model))),
  ];
  return { requestId, toolCalls, drafts };
}
