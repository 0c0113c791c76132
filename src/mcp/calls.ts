import type { JsonObject } from '../../proofs/json/strict.js';
import type { ToolCall } from './client-line.js';
import { errorAnswer, objectAt, RPC_ERROR, toLine, type ProxyError } from './json-rpc.js';
import type { LineWriter } from './lines.js';
import type { Outcome } from './outcome.js';
import type { Recording } from './recording.js';

const MAX_CALLS = 256;
const MAX_CALL_BYTES = 128 * 1024 * 1024;

/** One `tools/call`, from the client's line to its recorded outcome. */
class Call {
  readonly withdrawal = new AbortController();
  /** Resolves once the call has been forwarded to the server, or refused. */
  readonly decided: Promise<unknown>;
  /** Resolves once the call's outcome is recorded, with the reason if the call did not run. */
  readonly recorded: Promise<ProxyError | undefined>;
  /** Gives the outcome to the recorder. It is set only once the call has been forwarded. */
  settle: ((outcome: Outcome) => void) | undefined;
  /** True once the client has an answer or has cancelled the call, so that the proxy must not send one. */
  isAnswered = false;
  taskId: string | undefined;
  /** The status of a task that has completed, and whose result nobody has fetched. */
  completion: JsonObject | undefined;

  constructor(
    readonly request: ToolCall,
    readonly bytes: number,
    recording: Recording,
    forward: () => void,
  ) {
    let onForwarded: (value?: unknown) => void;
    const forwarded = new Promise((resolve) => (onForwarded = resolve));
    this.recorded = recording.run(request, this.withdrawal.signal, () => {
      forward();
      onForwarded();
      return new Promise((resolve) => (this.settle = resolve));
    });
    this.decided = Promise.race([forwarded, this.recorded]);
  }
}

/** Tracks the calls in flight. Only this class forwards a call to the server, and only when the recorder allows it. */
export class CallsInFlight {
  readonly #all = new Set<Call>();
  readonly #byId = new Map<string, Call>();
  readonly #recording: Recording;
  readonly #server: LineWriter;
  readonly #client: LineWriter;
  #isAccepting = true;

  constructor(recording: Recording, server: LineWriter, client: LineWriter) {
    this.#recording = recording;
    this.#server = server;
    this.#client = client;
  }

  has(key: string): boolean {
    return this.#byId.has(key);
  }

  /**
   * Hands a call to the recorder, without waiting for it to run. If there is no room, a completed task whose result
   * nobody has fetched is recorded and dropped first.
   * @returns the reason if the call was not accepted.
   */
  async start(request: ToolCall, line: Buffer): Promise<ProxyError | undefined> {
    if (!this.#hasRoom(line)) {
      const completedTask = [...this.#all].find(({ completion }) => completion);
      if (completedTask) await this.#finish(completedTask, { kind: 'task', status: completedTask.completion! });
    }
    if (!this.#isAccepting) return { code: RPC_ERROR.internal, reason: 'cancelled', message: 'the session is ending' };
    if (!this.#hasRoom(line)) {
      const message = `${MAX_CALLS} calls, or ${MAX_CALL_BYTES / 2 ** 20} MiB of them, are in flight`;
      return { code: RPC_ERROR.internal, reason: 'too-many-calls', message };
    }
    const call = new Call(request, line.length, this.#recording, () => void this.#server.write(line));
    this.#all.add(call);
    this.#byId.set(String(request.id), call);
    void call.recorded.then(async (fault) => {
      if (!fault) return;
      this.#freeId(call);
      await this.#answerWithError(call, fault);
      this.#all.delete(call);
    });
    return undefined;
  }

  /** Handles the client's cancellation. `onAbandoned` is called if the server has the call, and so may still answer. */
  async cancel(key: string, onAbandoned: () => void): Promise<void> {
    const call = this.#byId.get(key);
    if (!call) return;
    call.isAnswered = true;
    if (!call.settle) return call.withdrawal.abort();
    onAbandoned();
    await this.#finish(call, { kind: 'unknown', reason: 'cancelled-while-running' });
  }

  /** Handles the server's answer to a call. If the answer starts a task, the call stays open until the task ends. */
  async handleAnswer(key: string, answer: JsonObject, line: Buffer): Promise<void> {
    const call = this.#byId.get(key);
    if (!call?.settle) return;
    call.isAnswered = true;
    const task = objectAt(answer.result, 'task');
    if (!call.request.asTask || typeof task.taskId !== 'string')
      return this.#finish(call, { kind: 'answer', answer, line });
    this.#freeId(call);
    call.taskId = task.taskId;
    await this.handleTaskStatus(task);
  }

  async handleTaskStatus(status: JsonObject): Promise<void> {
    const call = this.#findByTask(status.taskId);
    if (!call) return;
    if (status.status === 'completed') call.completion = status;
    if (status.status === 'failed' || status.status === 'cancelled') await this.#finish(call, { kind: 'task', status });
  }

  async handleTaskResult(taskId: unknown, answer: JsonObject, line: Buffer): Promise<void> {
    const call = this.#findByTask(taskId);
    if (call) await this.#finish(call, { kind: 'answer', answer, line });
  }

  /** Resolves once every current call has been forwarded or refused. */
  async waitUntilDecided(): Promise<void> {
    await Promise.all([...this.#all].map(({ decided }) => decided));
  }

  /** Withdraws the calls that wait, and refuses further ones. */
  stopAccepting(): void {
    this.#isAccepting = false;
    for (const call of this.#all) if (!call.settle) call.withdrawal.abort();
  }

  /** Ends every open call, once the server can no longer answer. */
  async close(): Promise<void> {
    this.stopAccepting();
    await this.waitUntilDecided();
    const reason = 'server-ended';
    const message = 'the server ended before it answered; the call may have taken effect';
    const running = [...this.#all].filter(({ settle }) => settle);
    await Promise.all(
      running.map(async (call) => {
        await this.#finish(
          call,
          call.completion ? { kind: 'task', status: call.completion } : { kind: 'unknown', reason },
        );
        void this.#answerWithError(call, { code: RPC_ERROR.internal, reason, message });
      }),
    );
  }

  #hasRoom(line: Buffer): boolean {
    const totalBytes = [...this.#all].reduce((sum, { bytes }) => sum + bytes, line.length);
    return this.#all.size < MAX_CALLS && totalBytes <= MAX_CALL_BYTES;
  }

  #findByTask(taskId: unknown): Call | undefined {
    return typeof taskId === 'string' ? [...this.#all].find((call) => call.taskId === taskId) : undefined;
  }

  #freeId(call: Call): void {
    const key = String(call.request.id);
    if (this.#byId.get(key) === call) this.#byId.delete(key);
  }

  async #finish(call: Call, outcome: Outcome): Promise<void> {
    this.#freeId(call);
    call.settle!(outcome);
    await call.recorded;
    this.#all.delete(call);
  }

  async #answerWithError(call: Call, fault: ProxyError): Promise<void> {
    if (call.isAnswered) return;
    call.isAnswered = true;
    await this.#client.write(toLine(errorAnswer(call.request.id, fault)));
  }
}
