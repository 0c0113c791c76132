import { Action, type Guard, type RecorderContext } from './action.js';
import type { RefusalCode } from './errors.js';
import type { PendingEvent } from './events.js';
import { validated } from './options.js';
import { approvalEvent, approvalProblem, askPolicy, baseRequest, describeCall } from './requests.js';
import type { ApprovalOptions, CallOptions } from './types.js';

/**
 * Handles one call of a guarded tool: builds its request, asks the policy, uses up its approval, and then performs it
 * or records its refusal.
 */
export async function callGuardedTool(
  context: RecorderContext,
  guard: Guard,
  givenParameters: unknown,
  options: CallOptions,
): Promise<unknown> {
  let baseEvent;
  try {
    baseEvent = baseRequest(context.options, guard.options, validated('call', options));
  } catch (error) {
    return new Action(context, { event: baseRequest(context.options, guard.options, {}) }).recordRefusal(
      'bad-options',
      error,
    );
  }
  const { approval: approvalId, signal } = options;
  const { approvals } = context.journal.pendingActions;
  const refuse = (request: PendingEvent, code: RefusalCode, cause?: unknown): Promise<never> =>
    new Action(context, request).recordRefusal(code, cause, { approval_id: approvalId });

  const granted = approvalId === undefined ? undefined : approvals.get(approvalId);
  let described;
  try {
    described = describeCall(baseEvent, guard.options, givenParameters, granted?.salts?.parameters);
  } catch (error) {
    return refuse({ event: baseEvent }, 'bad-parameters', error);
  }

  const { parameters, salts, texts } = described;
  const { authority, error, isWithdrawn } = await askPolicy(
    context.options,
    described.event,
    parameters,
    signal,
    context.closing,
  );
  const request = { event: { ...described.event, authority }, salts, texts };
  if (isWithdrawn) return refuse(request, 'cancelled');
  if (authority.decision === 'deny') return refuse(request, 'denied', error);
  if (approvalId === undefined) {
    if (authority.decision !== 'allow') return refuse(request, 'approval-required');
  } else {
    // Look the approval up again, because another call may have used it while the policy was being asked. Nothing is
    // awaited between this check and its removal, so two calls cannot both use it.
    const problem = approvalProblem(approvals.has(approvalId) ? granted?.event : undefined, request.event);
    if (problem) return refuse(request, problem);
    approvals.delete(approvalId);
    request.event.approval = granted!.event.approval;
  }
  return new Action(context, request, signal).perform(guard, parameters);
}

/**
 * Records an approval and returns its ID. It does not wait for a receipt, because the receipt of the call that uses it
 * covers every earlier record.
 */
export async function recordApproval(
  context: RecorderContext,
  guard: Guard,
  givenParameters: unknown,
  options: ApprovalOptions,
): Promise<string> {
  const baseEvent = baseRequest(context.options, guard.options, validated('approval', options));
  const approval = approvalEvent(describeCall(baseEvent, guard.options, givenParameters), options);
  await context.journal.write(approval);
  return approval.event.approval!.approval_id;
}
