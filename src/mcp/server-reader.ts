import type { JsonObject } from '../../proofs/json/strict.js';
import type { Call } from './call.js';
import { CALL } from './client-message.js';
import { isAnswer, metaOf, objectAt, readServerMessages, requestKeys, type Message } from './json-rpc.js';
import { isFinal, type Part } from './outcome.js';
import type { ClientState, ProxyParts } from './parts.js';
import { toPeer } from './recording.js';
import type { OpenRequests } from './requests.js';

/** The requests during which a server may ask its client something. It may go on with a call that was cancelled. */
const MAY_ASK = [CALL, 'prompts/get', 'resources/read'];
const TASK_NOTIFICATIONS: unknown[] = ['notifications/tasks', 'notifications/tasks/status'];

/** Finds the outcomes and the questions in what a server sends to one client. It changes and withholds nothing. */
export class ServerReader {
  constructor(
    private readonly parts: ProxyParts,
    private readonly client: ClientState,
    private readonly requests: OpenRequests,
  ) {}

  /**
   * Reads a line, a body or an event. The client may have it once this resolves.
   * @param cause has the requests for whose answers the stream was opened, if the transport knows them.
   */
  async read(bytes: Buffer, cause?: readonly Message[]): Promise<void> {
    for (const message of readServerMessages(bytes)) {
      const { method } = message.value;
      if (isAnswer(message)) await this.#readAnswer({ message, bytes, pick: (answer) => answer });
      else if (TASK_NOTIFICATIONS.includes(method))
        await this.#readTask({ message, bytes, pick: (notification) => objectAt(notification, 'params') });
      else if (typeof method === 'string' && message.key !== undefined) this.#readQuestion(message, method, cause);
    }
  }

  /** Reads the body of an HTTP error. It may say why one of the request's calls failed, and settles nothing else. */
  async readRejection(bytes: Buffer, cause: readonly Message[]): Promise<void> {
    const own = new Set(this.requests.running(cause).map(({ envelope }) => envelope.key));
    for (const message of readServerMessages(bytes)) {
      if (message.value.error && own.has(message.key)) await this.#readAnswer({ message, bytes, pick: (all) => all });
    }
  }

  async #readAnswer(answer: Part): Promise<void> {
    const { recording, toolList } = this.parts;
    const { key, value } = answer.message;
    if (key === undefined) return;
    const result = objectAt(value, 'result');
    const request = this.requests.takeOther(key);
    const info = request?.method === 'initialize' ? result.serverInfo : metaOf(result, 'serverInfo');
    recording.server = toPeer(info) ?? recording.server;
    const tasks = this.#withTask(request?.taskId);
    switch (request?.method) {
      case undefined:
        return this.#readCallAnswer(key, answer);
      case 'tools/list':
        return toolList.read(result, request.isFirstPage!);
      case 'tasks/result':
        return void (await Promise.all(tasks.map((call) => call.readTaskResult(answer))));
      case 'tasks/cancel':
      case 'tasks/get':
        if (!isFinal(value.result)) return;
        if (request.method === 'tasks/cancel') for (const call of tasks) call.isGivenUp = true;
        return this.#readTask({ ...answer, pick: (message) => objectAt(message, 'result') });
      case 'tasks/list':
        for (const at of Array.isArray(result.tasks) ? result.tasks.keys() : []) {
          const pick = (message: JsonObject): JsonObject => (message.result as { tasks: JsonObject[] }).tasks[at] ?? {};
          await this.#readTask({ ...answer, pick });
        }
    }
  }

  async #readCallAnswer(key: string, answer: Part): Promise<void> {
    const request = this.requests.takeCall(key);
    const status = await request?.call.readAnswer(answer, request.wantsTask);
    if (!request || !status) return;
    // If the server gives one ID to two tasks, what it says from now on is of the later one.
    const earlier = this.#withTask(request.call.taskId).filter((other) => other !== request.call);
    await Promise.all(earlier.map((other) => other.abandon('task-id-reused')));
    await request.call.readTaskStatus(status);
  }

  async #readTask(status: Part): Promise<void> {
    const { taskId } = status.pick(status.message.value);
    await Promise.all(this.#withTask(taskId).map((call) => call.readTaskStatus(status)));
  }

  /** Works out which call a server's request comes from. Only a task's ID or the stream that it came on says so. */
  #readQuestion({ key, value }: Message, method: string, cause?: readonly Message[]): void {
    const { questions } = this.client;
    const task = metaOf(value.params, 'related-task') as JsonObject | undefined;
    if (task) return questions.add(key!, method, this.#withTask(task.taskId), true);
    const calls = this.requests.running(cause).map(({ call }) => call);
    const hasOtherSource = cause ? requestKeys(cause).length > 1 : this.requests.hasAnyOf(MAY_ASK);
    questions.add(key!, method, calls, calls.length === 1 && !hasOtherSource);
  }

  #withTask(taskId: unknown): Call[] {
    return this.parts.calls.withTask(this.client.owner, taskId);
  }
}
