import { timingSafeEqual } from 'node:crypto';
import { copyAsJson, randomHex, saltedDigest } from './digests.js';
import type { RefusalCode } from './errors.js';
import { copyRecordable, NO_POLICY, type AuditEvent, type PendingEvent } from './events.js';
import { validated } from './options.js';
import type { ApprovalOptions, CallOptions, RecorderOptions, Release, ToolOptions } from './types.js';

/** A tool's options, whatever the types of its parameters and result. */
export type AnyToolOptions = ToolOptions<never, never>;

const UNDECIDED = { decision: 'deny', policy_id: 'none', policy_version: 'none' };

const WITHDRAWN = new Error('the wait for the policy was ended');

function toEventRelease({ policyBundle, ...others }: Release): AuditEvent['release'] {
  return { ...others, policy_bundle: policyBundle };
}

/** Builds an `action.requested` event from what is known before the parameters are read and the policy is asked. */
export function baseRequest(
  recorder: RecorderOptions,
  tool: Pick<AnyToolOptions, 'name' | 'verb' | 'resource' | 'release'> & { consequence?: string },
  call: CallOptions,
): AuditEvent {
  const { name, verb = name, consequence, resource } = tool;
  const id = randomHex();
  return copyRecordable({
    event_type: 'action.requested',
    action_id: id,
    request_id: call.requestId,
    task_id: call.task ?? call.requestId ?? id,
    actor: call.actor ?? recorder.actor,
    on_behalf_of: call.onBehalfOf ?? recorder.onBehalfOf,
    action: {
      tool: name,
      tool_call_id: call.toolCallId,
      verb,
      resource: typeof resource === 'string' ? resource : `tool/${name}`,
      consequence,
    },
    authority: UNDECIDED,
    outcome: { state: 'requested', attempt: 1 },
    evidence_refs: call.evidence ?? [],
    release: toEventRelease({ ...recorder.release, ...tool.release }),
  });
}

/** Like `copyAsJson`, but a tool may take no parameters. */
export function copyParameters(parameters: unknown): unknown {
  return parameters === undefined ? undefined : copyAsJson(parameters);
}

/** Adds the parameters' salted digest, count and size to an event. The parameters must come from `copyAsJson`. */
export function withParameters(event: AuditEvent, parameters: unknown, givenSalt?: string): PendingEvent {
  const { digest, bytes, salt, text } = saltedDigest(parameters, givenSalt);
  const isCollection = typeof parameters === 'object' && parameters !== null;
  const count = isCollection ? Object.keys(parameters).length : Number(parameters !== undefined && parameters !== null);
  const action = { ...event.action, parameters_digest: digest, argument_count: count, argument_bytes: bytes };
  return { event: { ...event, action }, salts: { parameters: salt }, texts: { parameters: text } };
}

/**
 * Completes a request with its resource and the digest of its parameters.
 * @returns the request, and the copy of the parameters that the tool will get.
 * @throws if the parameters are not plain JSON, or the resource cannot be worked out.
 */
export function describeCall(
  base: AuditEvent,
  { resource }: AnyToolOptions,
  givenParameters: unknown,
  salt?: string,
): PendingEvent & { parameters: unknown } {
  const parameters = copyParameters(givenParameters);
  const resourceName =
    typeof resource === 'function' ? resource(copyParameters(parameters) as never) : base.action.resource;
  const action = { ...base.action, resource: validated('resource', resourceName) };
  return { ...withParameters({ ...base, action }, parameters, salt), parameters };
}

/** Waits for `answer` unless a signal is aborted first. An answer that is already there wins. @throws `WITHDRAWN` */
async function unlessAborted<T>(answer: T | Promise<T>, signals: readonly (AbortSignal | undefined)[]): Promise<T> {
  let stop = (): void => undefined;
  const aborted = new Promise<never>((_, reject) => (stop = () => reject(WITHDRAWN)));
  for (const signal of signals) signal?.addEventListener('abort', stop);
  if (signals.some((signal) => signal?.aborted)) stop();
  try {
    return await Promise.race([answer, aborted]);
  } finally {
    for (const signal of signals) signal?.removeEventListener('abort', stop);
  }
}

/**
 * Asks the `authorize` policy about a call. It counts as a denial if the policy throws, returns something other than a
 * decision, or has not answered when a signal is aborted.
 */
export async function askPolicy(
  { authorize }: RecorderOptions,
  event: AuditEvent,
  parameters: unknown,
  ...signals: readonly (AbortSignal | undefined)[]
): Promise<{ authority: AuditEvent['authority']; error?: unknown; isWithdrawn?: boolean }> {
  if (!authorize) return { authority: NO_POLICY };
  const { tool, verb, resource, consequence } = event.action as Required<AuditEvent['action']>;
  const request = { tool, verb, resource, consequence, actor: event.actor, task: event.task_id };
  try {
    const copy = structuredClone({ ...request, onBehalfOf: event.on_behalf_of });
    const asking = authorize({ ...copy, parameters: copyParameters(parameters) });
    const answer = validated('decision', await unlessAborted(asking, signals));
    const { decision, policyId: policy_id, policyVersion: policy_version, attributes, expiresAt } = answer;
    const authority = { decision, policy_id, policy_version, attributes, expires_at: expiresAt?.toISOString() };
    return { authority: copyRecordable({ ...event, authority }).authority };
  } catch (error) {
    return { authority: UNDECIDED, error, isWithdrawn: error === WITHDRAWN };
  }
}

export function approvalEvent(
  { event, salts, texts }: PendingEvent,
  { by, task, expiresAt }: ApprovalOptions,
): PendingEvent {
  const approval: AuditEvent['approval'] = {
    approval_id: randomHex(),
    decision: 'approved',
    approver: by,
    parameters_digest: event.action.parameters_digest!,
    task_id: task,
    expires_at: expiresAt?.toISOString(),
  };
  const resolved = { event_type: 'approval.resolved', action_id: undefined, outcome: { state: 'accepted' } };
  return { event: copyRecordable({ ...event, ...resolved, actor: by, authority: NO_POLICY, approval }), salts, texts };
}

/**
 * The reason why an approval does not cover a request, or undefined if it does. The two digests of the parameters can
 * be compared because both were made with the approval's salt.
 */
export function approvalProblem(granted: AuditEvent | undefined, request: AuditEvent): RefusalCode | undefined {
  if (!granted) return 'approval-invalid';
  const { task_id = request.task_id, parameters_digest } = granted.approval!;
  const subject = ({ action, on_behalf_of: principal }: AuditEvent, task: string): string =>
    JSON.stringify([
      action.tool,
      action.verb,
      action.resource,
      action.consequence,
      principal?.type,
      principal?.id,
      task,
    ]);
  // Functions may share a tool's name, and a gateway's config may give them one verb and resource too.
  const functions = granted.evidence_refs?.filter((reference) => reference.startsWith('function:')) ?? [];
  const isSame =
    functions.every((reference) => request.evidence_refs?.includes(reference)) &&
    subject(granted, task_id) === subject(request, request.task_id) &&
    timingSafeEqual(Buffer.from(parameters_digest), Buffer.from(request.action.parameters_digest!));
  return isSame ? undefined : 'approval-mismatch';
}

/** When the decision or the approval expires, whichever is first, in Unix milliseconds. Infinity if neither does. */
export function authorityExpiry({ authority, approval }: AuditEvent): number {
  return Math.min(...[authority.expires_at, approval?.expires_at].map((end) => (end ? Date.parse(end) : Infinity)));
}
