import type { JsonObject } from '../../proofs/json/strict.js';
import { CallsInFlight } from './calls.js';
import { readClientLine } from './client-line.js';
import { errorAnswer, idKey, isId, objectAt, parseServerLine, RPC_ERROR, toLine, type ProxyError } from './json-rpc.js';
import type { LineWriter } from './lines.js';
import type { Recording } from './recording.js';
import { OpenRequests } from './requests.js';
import type { ToolListCheck } from './tool-list.js';

const MAX_REMEMBERED_TEXT = 1024;
const REUSED_ID: ProxyError = {
  code: RPC_ERROR.request,
  reason: 'reused-id',
  message: 'the id is that of a request that has not been answered',
};

interface RelayOptions {
  recording: Recording;
  toolList: ToolListCheck;
  server: LineWriter;
  client: LineWriter;
}

/**
 * Routes each line between the client and the server: calls go to the recorder, unsafe lines are refused, and the rest
 * pass unchanged. In each direction, await one line before passing the next.
 */
export class Relay {
  readonly calls: CallsInFlight;
  readonly #requests = new OpenRequests();
  readonly #options: RelayOptions;

  constructor(options: RelayOptions) {
    this.#options = options;
    this.calls = new CallsInFlight(options.recording, options.server, options.client);
  }

  async fromClient(line: Buffer): Promise<void> {
    const parsed = readClientLine(line);
    if (parsed.kind === 'refused') return this.#refuse(parsed.fault, parsed.messages, parsed.isBatch);
    const keys = parsed.messages.flatMap(({ id, method }) => (method === undefined ? [] : (idKey(id) ?? [])));
    if (keys.some((key) => this.calls.has(key) || (parsed.kind === 'call' && this.#requests.has(key)))) {
      return this.#refuse(REUSED_ID, parsed.messages);
    }
    if (parsed.kind === 'call') {
      const fault = await this.calls.start(parsed.call, line);
      return fault && this.#refuse(fault, parsed.messages);
    }
    for (const message of parsed.messages) await this.#noteRequest(message);
    await this.#options.server.write(line);
  }

  /** Passes a server's line to the client, after recording any call's outcome that it holds. */
  async fromServer(line: Buffer): Promise<void> {
    for (const message of parseServerLine(line)) {
      if (message.method === 'notifications/tasks/status')
        await this.calls.handleTaskStatus(objectAt(message, 'params'));
      else if (!message.method && ('result' in message || 'error' in message)) await this.#noteAnswer(message, line);
    }
    await this.#options.client.write(line);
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
    if (method === 'initialize') this.#options.recording.notePeer('client', objectAt(params, 'clientInfo'));
    if (method === 'notifications/cancelled' && cancelled !== undefined) {
      await this.calls.cancel(cancelled, () => this.#requests.add(cancelled, { method: 'tools/call' }));
    }
  }

  async #noteAnswer(answer: JsonObject, line: Buffer): Promise<void> {
    const key = idKey(answer.id);
    if (key === undefined) return;
    const request = this.#requests.take(key);
    const result = objectAt(answer, 'result');
    switch (request?.method) {
      case undefined:
        return this.calls.handleAnswer(key, answer, line);
      case 'initialize':
        return this.#options.recording.notePeer('server', objectAt(result, 'serverInfo'));
      case 'tools/list':
        return this.#options.toolList.read(result, request.isFirstPage!);
      case 'tasks/get':
      case 'tasks/cancel':
        return this.calls.handleTaskStatus(result);
      case 'tasks/result':
        return this.calls.handleTaskResult(request.taskId, answer, line);
    }
  }

  async #refuse(fault: ProxyError, messages: readonly JsonObject[], isBatch = false): Promise<void> {
    await this.#options.recording.recordRefusal(fault, messages);
    const requests = messages.filter((message) => 'id' in message && !('result' in message || 'error' in message));
    // JSON-RPC has no reply to a notification or a response.
    if (messages.length > 0 && requests.length === 0) return;
    // Leave out an ID that is still in use, or the client would take the error for the answer to its earlier request.
    const isFree = (key: string): boolean => !this.calls.has(key) && !this.#requests.has(key);
    const answers = requests.map(({ id }) => errorAnswer(isId(id) && isFree(String(id)) ? id : undefined, fault));
    const answer = isBatch && answers.length > 0 ? answers : (answers[0] ?? errorAnswer(undefined, fault));
    await this.#options.client.write(toLine(answer));
  }
}
