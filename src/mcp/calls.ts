import type { JsonObject } from '../../proofs/json/strict.js';
import type { ToolCall } from './client-line.js';
import { errorAnswer, objectAt, RPC_ERROR, toLine, type Fault } from './json-rpc.js';
import type { LineWriter } from './lines.js';
import type { Outcome } from './outcome.js';
import type { Recording } from './recording.js';

const MAX_CALLS = 256;
const MAX_CALL_BYTES = 128 * 1024 * 1024;

/** One call, from its line to its recorded outcome. */
class Call {
  readonly withdrawal = new AbortController();
  /** Resolves when the server has the call, or never will. */
  readonly decided: Promise<unknown>;
  /** Resolves when the chain has all that it will have. It gives the fault if the call did not run. */
  readonly recorded: Promise<Fault | undefined>;
  /** Set once the server has the call. */
  settle: ((outcome: Outcome) => void) | undefined;
  /** The client wants no answer, or has one. */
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

/** The calls in flight. Only this class gives a call to the server, and only when the recorder says so. */
export class Calls {
  readonly #all = new Set<Call>();
  readonly #byId = new Map<string, Call>();
  readonly #recording: Recording;
  readonly #server: LineWriter;
  readonly #client: LineWriter;
  #isTaking = true;

  constructor(recording: Recording, server: LineWriter, client: LineWriter) {
    [this.#recording, this.#server, this.#client] = [recording, server, client];
  }

  has(key: string): boolean {
    return this.#byId.has(key);
  }

  /** Does not wait for the call. @returns why it was not taken. */
  async start(request: ToolCall, line: Buffer): Promise<Fault | undefined> {
    if (!this.#hasRoom(line)) {
      const done = [...this.#all].find(({ completion }) => completion);
      if (done) await this.#finish(done, { kind: 'task', status: done.completion! });
    }
    if (!this.#isTaking) return { code: RPC_ERROR.internal, reason: 'cancelled', message: 'the session is ending' };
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
      await this.#answer(call, fault);
      this.#all.delete(call);
    });
    return undefined;
  }

  /** `onAbandoned` is called if the server has the call, and so may still answer. */
  async cancel(key: string, onAbandoned: () => void): Promise<void> {
    const call = this.#byId.get(key);
    if (!call) return;
    call.isAnswered = true;
    if (!call.settle) return call.withdrawal.abort();
    onAbandoned();
    await this.#finish(call, { kind: 'unknown', reason: 'cancelled-while-running' });
  }

  /** Takes the server's answer to a call. */
  async answered(key: string, answer: JsonObject, line: Buffer): Promise<void> {
    const call = this.#byId.get(key);
    if (!call?.settle) return;
    call.isAnswered = true;
    const task = objectAt(answer.result, 'task');
    if (!call.request.asTask || typeof task.taskId !== 'string')
      return this.#finish(call, { kind: 'answer', answer, line });
    this.#freeId(call);
    call.taskId = task.taskId;
    await this.taskStatus(task);
  }

  async taskStatus(status: JsonObject): Promise<void> {
    const call = this.#ofTask(status.taskId);
    if (!call) return;
    if (status.status === 'completed') call.completion = status;
    if (status.status === 'failed' || status.status === 'cancelled') await this.#finish(call, { kind: 'task', status });
  }

  async taskResult(taskId: unknown, answer: JsonObject, line: Buffer): Promise<void> {
    const call = this.#ofTask(taskId);
    if (call) await this.#finish(call, { kind: 'answer', answer, line });
  }

  /** Resolves when no call waits for the recorder. */
  async decided(): Promise<void> {
    await Promise.all([...this.#all].map(({ decided }) => decided));
  }

  /** Withdraws the calls that wait, and refuses further ones. */
  stopTaking(): void {
    this.#isTaking = false;
    for (const call of this.#all) if (!call.settle) call.withdrawal.abort();
  }

  /** The server can answer no more. */
  async close(): Promise<void> {
    this.stopTaking();
    await this.decided();
    const reason = 'server-ended';
    const message = 'the server ended before it answered; the call may have taken effect';
    const running = [...this.#all].filter(({ settle }) => settle);
    await Promise.all(
      running.map(async (call) => {
        await this.#finish(
          call,
          call.completion ? { kind: 'task', status: call.completion } : { kind: 'unknown', reason },
        );
        void this.#answer(call, { code: RPC_ERROR.internal, reason, message });
      }),
    );
  }

  #hasRoom(line: Buffer): boolean {
    const held = [...this.#all].reduce((sum, { bytes }) => sum + bytes, line.length);
    return this.#all.size < MAX_CALLS && held <= MAX_CALL_BYTES;
  }

  #ofTask(taskId: unknown): Call | undefined {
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

  async #answer(call: Call, fault: Fault): Promise<void> {
    if (call.isAnswered) return;
    call.isAnswered = true;
    await this.#client.write(toLine(errorAnswer(call.request.id, fault)));
  }
}
