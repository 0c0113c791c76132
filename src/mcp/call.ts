import { createHash, randomUUID } from 'node:crypto';
import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import type { OutcomeReport } from '../gateway/messages.js';
import type { RunningAction } from '../gateway/shared-recorder.js';
import { objectAt } from './json-rpc.js';
import { isFinal, outcomeOfAnswer, outcomeOfStatus, unknownOutcome, type Part } from './outcome.js';

/** Names one client, as far as the proxy can tell clients apart. It is also the `task_id` of that client's records. */
export type Owner = `mcp/${string}`;

export function newOwner(): Owner {
  return `mcp/${randomUUID()}`;
}

/** Stands for a text that is only ever compared, and may be long or secret. */
export function fingerprint(text: string): string {
  return createHash('sha256').update(text).digest('base64');
}

/** One action, from the client's first request to its recorded outcome. It may take several requests. */
export class Call {
  /**
   * - `waiting`: its request is held until the recorder allows it.
   * - `running`: the server has the request.
   * - `detached`: the stream for the answer has closed, and the client may resume it.
   * - `paused`: the server has answered `input_required`, and the client may send the request again.
   * - `task`: the server has answered with a task's handle.
   */
  state: 'waiting' | 'running' | 'detached' | 'paused' | 'task' = 'waiting';
  action: RunningAction | undefined;
  /** The size of its first request, whose arguments the recorder keeps in memory until the outcome. */
  bytes = 0;
  /** The fingerprint of the `requestState` that a retry must echo. */
  requestState: string | undefined;
  taskId: string | undefined;
  /** Whether the client has cancelled the task or got an error for its result, and so may never ask how it ended. */
  isGivenUp = false;
  /** When the server last spoke of it, by `performance.now()`. */
  lastSeen = performance.now();
  /** A task of 2025-11-25 gives its result through `tasks/result`. A later one has it in its status. */
  #isFetchedTask = false;
  /** The outcome of a task that has completed, in case nobody fetches its result. */
  #completion: OutcomeReport | undefined;
  #ended: Promise<void> | undefined;

  /** @param subject is the fingerprint of what a retry must not change. */
  constructor(
    readonly owner: Owner,
    readonly subject: string | undefined,
    private readonly onEnded: (call: Call) => void,
  ) {}

  get isOpen(): boolean {
    return !this.#ended && this.action?.isOpen !== false;
  }

  get hasCompleted(): boolean {
    return this.#completion !== undefined;
  }

  /** Resolves once an outcome is recorded. Only the first counts. */
  end(outcome: OutcomeReport): Promise<void> {
    return (this.#ended ??= Promise.resolve(this.action?.end(outcome)).then(() => this.onEnded(this)));
  }

  /** Ends a call of which nothing more will be heard. */
  abandon(reason: string): Promise<void> {
    return this.end(this.#completion ?? unknownOutcome(this.state === 'paused' ? 'input-not-given' : reason));
  }

  /** Handles the answer to the call's request. @returns the task's first status, if the answer starts a task. */
  async readAnswer(answer: Part, wantsTask: boolean): Promise<Part | undefined> {
    const { value } = answer.message;
    const result = value.error ? {} : objectAt(value, 'result');
    this.lastSeen = performance.now();
    if (result.resultType === 'input_required') {
      this.state = 'paused';
      this.requestState = stateOf(result);
      return undefined;
    }
    this.#isFetchedTask = isFinal(result) && isJsonObject(result.task) && (wantsTask || !result.content);
    if (!this.#isFetchedTask && result.resultType !== 'task') return void (await this.end(outcomeOfAnswer(answer)));
    const pick = (message: JsonObject): JsonObject =>
      this.#isFetchedTask ? objectAt(message.result, 'task') : objectAt(message, 'result');
    const { taskId } = pick(value);
    if (typeof taskId !== 'string') return void (await this.end(unknownOutcome('unknown-result')));
    this.state = 'task';
    this.taskId = taskId;
    return { ...answer, pick };
  }

  /** Handles a status of the call's task. One that the proxy does not know leaves the call open. */
  async readTaskStatus(part: Part): Promise<void> {
    const { status, result } = part.pick(part.message.value);
    this.lastSeen = performance.now();
    if (status === 'failed' || status === 'cancelled') return this.end(outcomeOfStatus(part));
    if (status !== 'completed') return;
    if (result !== undefined) return this.end(outcomeOfAnswer(part));
    // Since 2026-07-28 a tool's error is also `completed`, so that status alone says nothing.
    if (this.#isFetchedTask) this.#completion = outcomeOfStatus(part);
  }

  async readTaskResult(answer: Part): Promise<void> {
    // Later servers lack the method, and their error is not the task's.
    if (!this.#isFetchedTask) return;
    // An error may only mean that the result has expired, or cannot be fetched now. It is known to be the task's own
    // only after the status `failed`, which has already ended the call.
    if (answer.message.value.error) this.isGivenUp = true;
    else await this.end(outcomeOfAnswer(answer));
  }
}

/** The fingerprint of the `requestState` in a result or in a retry's parameters. */
export function stateOf({ requestState }: JsonObject): string | undefined {
  return typeof requestState === 'string' ? fingerprint(requestState) : undefined;
}
