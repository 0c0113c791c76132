import { Action, type Guard, type Scene } from './action.js';
import type { RefusalCode } from './errors.js';
import type { EventDraft } from './events.js';
import { checked } from './options.js';
import { approvalOf, approvalProblem, bareRequest, decide, describeCall } from './requests.js';
import type { ApprovalOptions, CallOptions } from './types.js';

/** Describes a call, asks the policy, uses up its approval, and performs it or turns it down. */
export async function call(scene: Scene, guard: Guard, given: unknown, options: CallOptions): Promise<unknown> {
  let bare;
  try {
    bare = bareRequest(scene.options, guard.options, checked('call', options));
  } catch (error) {
    return new Action(scene, { event: bareRequest(scene.options, guard.options, {}) }).turnDown('bad-options', error);
  }
  const { approval: approvalId, signal } = options;
  const { approvals } = scene.journal.matters;
  const turnDown = (request: EventDraft, code: RefusalCode, cause?: unknown): Promise<never> =>
    new Action(scene, request).turnDown(code, cause, { approval_id: approvalId });

  const granted = approvalId === undefined ? undefined : approvals.get(approvalId);
  let described;
  try {
    described = describeCall(bare, guard.options, given, granted?.salts?.parameters);
  } catch (error) {
    return turnDown({ event: bare }, 'bad-parameters', error);
  }

  const { parameters, salts } = described;
  const { authority, error, isWithdrawn } = await decide(
    scene.options,
    described.event,
    parameters,
    signal,
    scene.closing,
  );
  const request = { event: { ...described.event, authority }, salts };
  if (isWithdrawn) return turnDown(request, 'cancelled');
  if (authority.decision === 'deny') return turnDown(request, 'denied', error);
  if (approvalId === undefined) {
    if (authority.decision !== 'allow') return turnDown(request, 'approval-required');
  } else {
    // Another call may have used it while the policy was asked. From here to its removal nothing is awaited.
    const problem = approvalProblem(approvals.has(approvalId) ? granted?.event : undefined, request.event);
    if (problem) return turnDown(request, problem);
    approvals.delete(approvalId);
    request.event.approval = granted!.event.approval;
  }
  return new Action(scene, request, signal).perform(guard, parameters);
}

/** The approval needs no receipt of its own: that of the call covers every record before it. */
export async function approve(scene: Scene, guard: Guard, given: unknown, options: ApprovalOptions): Promise<string> {
  const bare = bareRequest(scene.options, guard.options, checked('approval', options));
  const draft = approvalOf(describeCall(bare, guard.options, given), options);
  await scene.journal.write(draft);
  return draft.event.approval!.approval_id;
}
