import { copyAsJson, randomHex, saltedDigest, type Digested } from './digests.js';
import type { AuditEvent, PendingEvent } from './events.js';
import { validated } from './options.js';
import type { CallOptions, RecorderOptions, ToolOptions } from './types.js';

/** A call that is reported after the fact, and so was not guarded. Whoever reports it has checked its labels. */
export interface Observation {
  /** A call of a model or an agent has no `name`, and needs a `verb` and a `resource`. */
  tool: Pick<ToolOptions, 'verb' | 'release'> & { name?: string; consequence?: string; resource?: string };
  call: CallOptions;
  parameters?: unknown;
  result?: unknown;
  /** `unknown` if the report does not say how the call ended. */
  state: 'completed' | 'failed' | 'unknown';
  /** Further fields of the outcome, as plain JSON. They are recorded in the clear. */
  details?: object;
  /** A 128-bit hash of the report, in hex. An observation with the key of a recent one is not recorded again. */
  key?: string;
}

const NOT_ASKED = { decision: 'not-asked', policy_id: 'none', policy_version: 'none' };

/**
 * Builds the one event of an observed call. It does so in one step, since going through a request and its outcome, as
 * a guarded call does, takes twice as long, and spans come by the thousand.
 * @throws `bad-argument`
 */
export function observedEvent(recorder: RecorderOptions, observation: Observation): PendingEvent {
  const { tool, parameters, result, state, details, key } = observation;
  const call = validated('call', observation.call);
  const [given, returned] = [digestOf(parameters), digestOfResult(result)];
  const count = typeof parameters === 'object' ? Object.keys(parameters ?? {}).length : 1;
  const release = (name: keyof NonNullable<ToolOptions['release']>): string | undefined =>
    tool.release?.[name] ?? recorder.release?.[name];
  const event: AuditEvent = {
    event_type: 'action.observed',
    request_id: call.requestId,
    task_id: call.task ?? call.requestId ?? randomHex(),
    actor: call.actor ?? recorder.actor,
    on_behalf_of: call.onBehalfOf ?? recorder.onBehalfOf,
    action: {
      tool: tool.name,
      tool_call_id: call.toolCallId,
      verb: tool.verb ?? tool.name!,
      resource: tool.resource ?? `tool/${tool.name}`,
      consequence: tool.consequence,
      parameters_digest: given?.digest,
      argument_count: given && count,
      argument_bytes: given?.bytes,
    },
    authority: NOT_ASKED,
    outcome: { state, result_digest: returned?.digest, ...details },
    evidence_refs: call.evidence ?? [],
    release: {
      software: release('software'),
      model: release('model'),
      policy_bundle: release('policyBundle'),
      adapter: release('adapter'),
    },
  };
  const salts = (given ?? returned) && { parameters: given?.salt, result: returned?.salt };
  const texts = recorder.keepContent && { parameters: given?.text, result: returned?.text };
  return { event, salts, texts, reportKey: key };
}

function digestOf(value: unknown): Digested | undefined {
  return value === undefined ? undefined : saltedDigest(copyAsJson(value));
}

/** As after a guarded call, a result that is not plain JSON has no digest. */
function digestOfResult(result: unknown): Digested | undefined {
  try {
    return digestOf(result);
  } catch {
    return undefined;
  }
}
