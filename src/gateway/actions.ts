import { OutcomeUnknown } from '../recorder/errors.js';
import { guardUnlisted, observe, type Recorder } from '../recorder/recorder.js';
import type { Observation } from '../recorder/observations.js';
import type { CallOptions, GuardedTool, Tool, ToolContext } from '../recorder/types.js';
import { Problem } from '../service/http/problem.js';
import { DEFAULT_RULE, milliseconds, toFailurePolicy, type ToolsConfig } from './config.js';
import { DEFAULT_TIMEOUT_SECONDS, type ActionRequest, type ApprovalRequest, type OutcomeReport } from './messages.js';
import { underConfig } from './rules.js';

export const MAX_ACTIONS = 4096;
export const INTERRUPTED: OutcomeReport = { state: 'unknown', reason: 'interrupted' };

/** An action that its caller may run, and whose outcome is not yet recorded. */
export interface OpenAction extends Pick<ToolContext, 'recordInput'> {
  id: string;
  /** Resolves once an outcome is recorded. */
  ended: Promise<void>;
  /** Only the first outcome counts. */
  end(outcome: OutcomeReport): Promise<void>;
}

/**
 * Lets callers in other processes use the recorder. Each action is a guarded tool that does nothing but wait for its
 * caller's outcome, so ordering, digests, approvals and failure policies are the recorder's own.
 */
export class Actions {
  readonly #recorder: Recorder;
  readonly #config: ToolsConfig;
  readonly #open = new Map<string, OpenAction>();
  /** Every action that waits or runs, by what withdraws it. */
  readonly #all = new Map<AbortController, Promise<unknown>>();
  #isClosed = false;

  constructor(recorder: Recorder, config: ToolsConfig) {
    this.#recorder = recorder;
    this.#config = config;
  }

  get size(): number {
    return this.#all.size;
  }

  /**
   * Records a request, and resolves once the caller may act.
   * @param withdrawal withdraws a request that still waits.
   * @throws `ActionRefused`, or a problem.
   */
  begin(given: ActionRequest, withdrawal: AbortController): Promise<OpenAction> {
    if (this.#isClosed) throw new Problem(503, 'stopping', 'the gateway is shutting down');
    if (this.size >= MAX_ACTIONS) throw new Problem(503, 'too-many-actions', `${MAX_ACTIONS} actions are open`);
    const request = underConfig(given, this.#config);
    const { timeout_seconds: timeout = request.hold ? undefined : DEFAULT_TIMEOUT_SECONDS } = request;
    return new Promise((allow, refuse) => {
      let report: OutcomeReport | undefined;
      const awaitOutcome = async (_: unknown, { actionId: id, recordInput }: ToolContext): Promise<unknown> => {
        let timer;
        report = await new Promise<OutcomeReport>((settle) => {
          const action: OpenAction = { id, recordInput, ended, end: (outcome) => (settle(outcome), ended) };
          if (timeout !== undefined) timer = setTimeout(settle, milliseconds(timeout), INTERRUPTED);
          this.#open.set(id, action);
          allow(action);
        });
        clearTimeout(timer);
        this.#open.delete(id);
        if (report.state === 'unknown') throw new OutcomeUnknown(report.reason);
        if (report.state === 'failed' && report.error) throw Object.assign(new Error(), { name: '' }, report.error);
        return report.result;
      };
      const tool = this.#guard(request, awaitOutcome, () => report as Exclude<OutcomeReport, { state: 'unknown' }>);
      const ended: Promise<void> = tool(request.parameters, { ...callOptions(request), signal: withdrawal.signal })
        // Once the action is allowed, `refuse` does nothing: the error is then the caller's own.
        .then(() => undefined, refuse)
        .finally(() => this.#all.delete(withdrawal));
      this.#all.set(withdrawal, ended);
    });
  }

  /** @throws a 404 problem. */
  find(id: string): OpenAction {
    const action = this.#open.get(id);
    if (action) return action;
    throw new Problem(404, 'not-open', 'no such action is open: it has its outcome, or was recorded as interrupted');
  }

  /** Ends an action for its caller. @throws a 503 problem if the disk refuses the outcome, which is then tried again. */
  async report(action: OpenAction, outcome: OutcomeReport): Promise<void> {
    await action.end(outcome);
    const { failure } = this.#recorder.status();
    if (failure?.reason.startsWith('file-')) throw new Problem(503, 'not-recorded', failure.message);
  }

  /** Records a person's consent to one call, and gives the approval's ID. */
  approve({ by, expires_at, ...given }: ApprovalRequest): Promise<string> {
    const request = underConfig(given, this.#config);
    const { task, onBehalfOf, evidence } = callOptions(request);
    const expiresAt = expires_at === undefined ? undefined : new Date(expires_at);
    return this.#guard(request, () => undefined).approve(request.parameters, {
      by,
      task,
      onBehalfOf,
      evidence,
      expiresAt,
    });
  }

  /** Records a call that was not asked for here, or whose action is no longer open. */
  async observe(given: ActionRequest, outcome: Pick<Observation, 'state' | 'result'>): Promise<void> {
    const request = underConfig(given, this.#config);
    const { parameters } = request;
    await this.#recorder[observe]([
      { tool: describeTool(request), call: callOptions(request), parameters, ...outcome },
    ]);
  }

  /** Withdraws the requests that wait, and gives running actions `graceMs` before they are recorded as interrupted. */
  async close(graceMs: number): Promise<void> {
    this.#isClosed = true;
    for (const withdrawal of this.#all.keys()) withdrawal.abort();
    const timer = setTimeout(() => this.#open.forEach((action) => void action.end(INTERRUPTED)), graceMs);
    await Promise.all(this.#all.values());
    clearTimeout(timer);
  }

  #guard(
    request: ActionRequest,
    run: Tool<unknown, unknown>,
    report?: () => { state: string; evidence?: string[] },
  ): GuardedTool<unknown, unknown> {
    const { policy, on_failure = DEFAULT_RULE.on_failure, receipt_timeout_seconds: wait } = request;
    const tool = {
      ...describeTool(request),
      onFailure: toFailurePolicy(on_failure),
      failed: () => report?.().state !== 'completed',
      evidence: () => report?.().evidence ?? [],
      // The tool is in the caller's process, so a restarted gateway could not run it.
      resume: false,
    };
    return this.#recorder[guardUnlisted](tool, run, {
      authorize: policy && (() => ({ decision: policy.decision, policyId: policy.id, policyVersion: policy.version })),
      receiptTimeoutMs: wait && milliseconds(wait),
    });
  }
}

function describeTool(request: ActionRequest): Observation['tool'] & { name: string; consequence: string } {
  const { tool: name, verb, resource, consequence = DEFAULT_RULE.consequence } = request;
  const { policy_bundle: policyBundle, ...release } = request.release ?? {};
  return { name, verb, resource, consequence, release: { ...release, policyBundle } };
}

function callOptions({ task, tool_call_id, actor, on_behalf_of, approval, evidence }: ActionRequest): CallOptions {
  return { task, toolCallId: tool_call_id, actor, onBehalfOf: on_behalf_of, approval, evidence };
}
