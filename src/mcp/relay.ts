import type { JsonObject } from '../../proofs/json/strict.js';
import { Calls } from './calls.js';
import { readClientLine } from './client-line.js';
import { errorAnswer, idKey, isId, messagesIn, objectAt, RPC_ERROR, toLine, type Fault } from './json-rpc.js';
import type { LineWriter } from './lines.js';
import type { Recording } from './recording.js';
import { OpenRequests } from './requests.js';
import type { ToolListCheck } from './tool-list.js';

const MAX_REMEMBERED_TEXT = 1024;
const REUSED_ID: Fault = {
  code: RPC_ERROR.request,
  reason: 'reused-id',
  message: 'the id is that of a request that has not been answered',
};

interface Parts {
  recording: Recording;
  toolList: ToolListCheck;
  server: LineWriter;
  client: LineWriter;
}

/** Decides what becomes of each line. Each direction awaits one line before it gives the next. */
export class Relay {
  readonly calls: Calls;
  readonly #requests = new OpenRequests();
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.calls = new Calls(parts.recording, parts.server, parts.client);
  }

  async fromClient(line: Buffer): Promise<void> {
    const read = readClientLine(line);
    if (read.kind === 'refused') return this.#refuse(read.fault, read.messages, read.isBatch);
    const keys = read.messages.flatMap(({ id, method }) => (method === undefined ? [] : (idKey(id) ?? [])));
    if (keys.some((key) => this.calls.has(key) || (read.kind === 'call' && this.#requests.has(key)))) {
      return this.#refuse(REUSED_ID, read.messages);
    }
    if (read.kind === 'call') {
      const fault = await this.calls.start(read.call, line);
      return fault && this.#refuse(fault, read.messages);
    }
    for (const message of read.messages) await this.#noteRequest(message);
    await this.#parts.server.write(line);
  }

  /** A result is passed on only once it is in the chain's file. */
  async fromServer(line: Buffer): Promise<void> {
    for (const message of messagesIn(line)) {
      if (message.method === 'notifications/tasks/status') await this.calls.taskStatus(objectAt(message, 'params'));
      else if (!message.method && ('result' in message || 'error' in message)) await this.#noteAnswer(message, line);
    }
    await this.#parts.client.write(line);
  }

  async #noteRequest(message: JsonObject): Promise<void> {
    const { method } = message;
    if (typeof method !== 'string') return;
    const params = objectAt(message, 'params');
    const [key, cancelled] = [idKey(message.id), idKey(params.requestId)];
    if (key !== undefined) {
      const short = (text: unknown): string =>
        typeof text === 'string' && text.length <= MAX_REMEMBERED_TEXT ? text : '';
      this.#requests.add(key, { method: short(method), taskId: short(params.taskId), isFirstPage: !params.cursor });
    }
    if (method === 'initialize') this.#parts.recording.introduce('client', objectAt(params, 'clientInfo'));
    if (method === 'notifications/cancelled' && cancelled !== undefined) {
      await this.calls.cancel(cancelled, () => this.#requests.add(cancelled, { method: 'tools/call' }));
    }
  }

  async #noteAnswer(answer: JsonObject, line: Buffer): Promise<void> {
    const key = idKey(answer.id);
    if (key === undefined) return;
    const asked = this.#requests.take(key);
    const result = objectAt(answer, 'result');
    switch (asked?.method) {
      case undefined:
        return this.calls.answered(key, answer, line);
      case 'initialize':
        return this.#parts.recording.introduce('server', objectAt(result, 'serverInfo'));
      case 'tools/list':
        return this.#parts.toolList.read(result, asked.isFirstPage!);
      case 'tasks/get':
      case 'tasks/cancel':
        return this.calls.taskStatus(result);
      case 'tasks/result':
        return this.calls.taskResult(asked.taskId, answer, line);
    }
  }

  async #refuse(fault: Fault, messages: readonly JsonObject[], isBatch = false): Promise<void> {
    await this.#parts.recording.refused(fault, messages);
    const requests = messages.filter((message) => 'id' in message && !('result' in message || 'error' in message));
    // Notifications and answers get no answer.
    if (messages.length > 0 && requests.length === 0) return;
    // With an id that is in use, the error would pass for the answer to the earlier request.
    const isFree = (key: string): boolean => !this.calls.has(key) && !this.#requests.has(key);
    const answers = requests.map(({ id }) => errorAnswer(isId(id) && isFree(String(id)) ? id : undefined, fault));
    const answer = isBatch && answers.length > 0 ? answers : (answers[0] ?? errorAnswer(undefined, fault));
    await this.#parts.client.write(toLine(answer));
  }
}
