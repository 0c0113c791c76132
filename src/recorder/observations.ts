import { copyAsJson } from './digests.js';
import { NO_POLICY, type PendingEvent } from './events.js';
import { validated } from './options.js';
import { outcomeOfResult } from './outcomes.js';
import { baseRequest, withParameters } from './requests.js';
import type { CallOptions, RecorderOptions, ToolOptions } from './types.js';

/** A call that is reported after the fact, and so was not guarded. */
export interface Observation {
  /** A call of a model or an agent has no `name`, and needs a `verb` and a `resource`. */
  tool: Pick<ToolOptions, 'verb' | 'release'> & { name?: string; consequence?: string; resource?: string };
  call: CallOptions;
  parameters?: unknown;
  result?: unknown;
  /** `unknown` if the report does not say how the call ended. */
  state: 'completed' | 'failed' | 'unknown';
  /** Further fields of the outcome. They are recorded in the clear. */
  details?: object;
  /** A 128-bit hash of the report, in hex. An observation with the key of a recent one is not recorded again. */
  key?: string;
}

/** Builds the one event of an observed call. @throws `bad-argument` */
export function observedEvent(recorder: RecorderOptions, observation: Observation): PendingEvent {
  const { tool, call, parameters, result, state, details, key } = observation;
  const base = baseRequest(recorder, tool as typeof tool & { name: string }, validated('call', call));
  const request: PendingEvent =
    parameters === undefined ? { event: base } : withParameters(base, copyAsJson(parameters));
  const ended = outcomeOfResult(request.event, {}, result);
  const event = {
    ...ended.event,
    event_type: 'action.observed',
    action_id: undefined,
    authority: { ...NO_POLICY, decision: 'not-asked' },
    outcome: { ...details, state, result_digest: ended.event.outcome.result_digest },
  };
  return { event, salts: (request.salts ?? ended.salts) && { ...request.salts, ...ended.salts }, reportKey: key };
}
