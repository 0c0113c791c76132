// This folder is `anchorlog mcp`, a proxy between MCP clients and a server that records each `tools/call`. Start with
// `Relay` below, then steps.ts and call.ts; stdio/ and http/ only carry bytes to and from it. Neither a call nor input
// to one may reach the server before the recorder allows it, so what a lenient server might read as either is refused.

import { setMaxListeners } from 'node:events';
import { newOwner, type Owner } from './call.js';
import type { Calls, Held } from './calls.js';
import { badParameters, CALL, exactnessProblem, TASK_UPDATE, type ClientText } from './client-message.js';
import { errorAnswer, idKey, isAnswer, metaOf, objectAt, RPC_ERROR, type Message } from './json-rpc.js';
import type { ProxyError } from './json-rpc.js';
import { isFinal, unknownOutcome, type Part } from './outcome.js';
import { Questions, type Question } from './questions.js';
import { toPeer, type Peer, type Recording } from './recording.js';
import { OpenRequests } from './requests.js';
import { planStep, recordSteps, undoSteps, type Step } from './steps.js';
import type { ToolListCheck } from './tool-list.js';

const MAX_REMEMBERED_TEXT = 1024;
/** The other requests during which a server may ask its client something. */
const MAY_ASK = ['prompts/get', 'resources/read'];
const TASK_NOTIFICATIONS: unknown[] = ['notifications/tasks', 'notifications/tasks/status'];
const REUSED_ID: ProxyError = {
  code: RPC_ERROR.request,
  reason: 'reused-id',
  message: 'the id is that of a request that has not been answered',
};
const UNASKED: ProxyError = {
  code: RPC_ERROR.request,
  reason: 'bad-message',
  message: 'the answer has an id that the server did not send this client',
};
const WITHDRAWN: ProxyError = { code: RPC_ERROR.internal, reason: 'cancelled', message: 'the call was withdrawn' };

/** What all the relays of one proxy share. */
export interface ProxyParts {
  recording: Recording;
  calls: Calls;
  toolList: ToolListCheck;
}

/** What the relays of one client share. Over HTTP without sessions, each request has a relay of its own. */
export class ClientState {
  readonly owner: Owner = newOwner();
  readonly questions = new Questions();
}

export interface Refusal {
  fault: ProxyError;
  /** The errors for the client's requests, if any need one. */
  toClient?: string;
  /** The errors that replace the client's answers, so that the server does not wait for them. */
  toServer?: string;
}

/** How a transport deals with one line or body. The relay calls exactly one of the two functions. */
export interface Route {
  /** Sends it to the server, and tells whether the server took it. */
  forward(): Promise<boolean>;
  refuse(refusal: Refusal): Promise<void>;
  /** Withdraws it while it is held. */
  signal?: AbortSignal;
  /** Set if the sender may be another client. It then cancels and continues nothing. */
  isStranger?: boolean;
  /** Set if the server may have asked the sender things that this relay did not see. */
  refusesUnasked?: boolean;
}

/** A request whose answer is a call's. */
interface Awaited extends Pick<Step, 'call'> {
  /** The request without its parameters. */
  request: Message;
  wantsTask: boolean;
  withdrawal: AbortController;
  isCancelled?: boolean;
}

/** The error for a call that the server may have run, and whose answer will not come. */
export function unanswered(reason: string, why = 'the server ended before it answered'): ProxyError {
  return { code: RPC_ERROR.internal, reason, message: `${why}; the call may have taken effect` };
}

/** Follows the messages that share one space of request IDs, and decides which of the client's go to the server. */
export class Relay {
  readonly client: ClientState;
  readonly #parts: ProxyParts;
  readonly #awaited = new Map<string, Awaited>();
  /** The same by the request itself, since a client may use an ID again while the old one's stream is still open. */
  readonly #byRequest = new WeakMap<Message, Awaited>();
  readonly #requests = new OpenRequests();
  /** For each failure policy, the decision on the latest call. */
  readonly #latest = new Map<string, Promise<unknown>>();
  #initializedAs: Peer | undefined;
  #lastNamed: Peer | undefined;

  constructor(parts: ProxyParts, client = new ClientState()) {
    this.#parts = parts;
    this.client = client;
  }

  /** Forwards, refuses or holds what a client sent. It resolves without waiting for what it holds. */
  async fromClient(text: ClientText, route: Route): Promise<void> {
    const { calls } = this.#parts;
    const { owner } = this.client;
    const { messages } = text;
    const fault = text.fault ?? this.#checkIds(messages) ?? this.#checkAnswers(messages, route);
    if (fault) return this.#refuse(fault, text, route);

    // Nothing is awaited until the IDs and the places are taken, because requests over HTTP overlap.
    const steps = messages.flatMap((message) => {
      const sender = { calls, owner, client: this.#nameOf(message), mayContinue: !route.isStranger };
      return planStep(message, this.#questionOf(message), sender) ?? [];
    });
    const begun = steps.filter(({ begin }) => begin);
    for (const { call } of begun) call.bytes = text.bytes / begun.length;
    const bytes = begun.length > 0 ? 0 : text.bytes;
    const endings: Promise<void>[] = [];
    const lack = steps.length > 0 && calls.findLack(owner, bytes, endings);
    if (lack) return undoSteps(steps, lack).then(() => this.#refuse(lack, text, route));
    const answered = new Set(steps.filter(({ getsAnswer }) => getsAnswer).map(({ message }) => message));
    for (const message of messages) if (!answered.has(message)) endings.push(this.#noteFromClient(message, route));
    if (steps.length > 0) calls.hold({ owner, bytes, ...this.#hold(steps, text, route) });
    await Promise.all(endings);
    if (steps.length === 0) await route.forward();
  }

  /**
   * Records the outcomes in what a server sent. The client may have it once this resolves.
   * @param cause has the requests for whose answers this stream was opened, if the transport knows them.
   */
  async fromServer(messages: readonly Message[], bytes: Buffer, cause?: readonly Message[]): Promise<void> {
    for (const message of messages) {
      const { method } = message.value;
      if (isAnswer(message)) await this.#noteAnswer({ message, bytes, pick: (answer) => answer });
      else if (TASK_NOTIFICATIONS.includes(method))
        await this.#noteTask({ message, bytes, pick: (notification) => objectAt(notification, 'params') });
      else if (typeof method === 'string' && message.key !== undefined) this.#noteQuestion(message, method, cause);
    }
  }

  /** The calls' requests, of all or of `among`, that the server has and has not answered. */
  awaited(among?: readonly Message[]): Message[] {
    return this.#forwarded(among).map(({ request }) => request);
  }

  /** Notes that the stream for these requests has closed, and that their answers may still come on another. */
  detach(requests: readonly Message[]): void {
    for (const { call } of this.#forwarded(requests)) call.state = 'detached';
  }

  /**
   * Ends the calls among requests whose answers will not come.
   * @param isRejected frees their IDs, because the server did not take them and the client may send them again.
   */
  async giveUp(requests: readonly Message[], reason: string, isRejected: boolean): Promise<void> {
    const forwarded = this.#forwarded(requests);
    for (const { request } of forwarded) this.#stopAwaiting(request.key!);
    if (isRejected) for (const key of requestKeys(requests)) this.#requests.take(key);
    await Promise.all(forwarded.map(({ call }) => call.end(unknownOutcome(reason))));
  }

  #forwarded(among?: readonly Message[]): Awaited[] {
    const all = among ? among.flatMap((request) => this.#byRequest.get(request) ?? []) : [...this.#awaited.values()];
    return all.filter((one) => one.call.state !== 'waiting' && this.#awaited.get(one.request.key!) === one);
  }

  /** The server may still answer, so the ID stays in use. */
  #stopAwaiting(key: string): void {
    this.#awaited.delete(key);
    this.#requests.add(key, { method: CALL });
  }

  /** An answer could be recorded for the wrong call if a call shared its ID with another request. */
  #checkIds(messages: readonly Message[]): ProxyError | undefined {
    const keys = requestKeys(messages);
    const isShared = (key: string): boolean => this.#requests.has(key) || keys.indexOf(key) !== keys.lastIndexOf(key);
    const recorded = messages.filter(({ value }) => value.method === CALL || value.method === TASK_UPDATE);
    return keys.some((key) => this.#awaited.has(key)) || requestKeys(recorded).some(isShared) ? REUSED_ID : undefined;
  }

  #checkAnswers(messages: readonly Message[], { refusesUnasked }: Route): ProxyError | undefined {
    const { questions } = this.client;
    for (const message of messages.filter(({ value }) => 'result' in value)) {
      // A lenient server could take an ID such as "01" for that of its elicitation.
      if (!questions.find(message.key) && (refusesUnasked || questions.hasAskedForInput)) return UNASKED;
      const problem = this.#questionOf(message) && exactnessProblem(message);
      if (problem) return badParameters(problem);
    }
    return undefined;
  }

  /** The request of the server to which a message supplies input, if it does. */
  #questionOf({ value, key }: Message): Question | undefined {
    const question = 'result' in value ? this.client.questions.find(key) : undefined;
    return question?.isRecorded ? question : undefined;
  }

  /** The name from `initialize` holds for the session. Since 2026-07-28 each request may have its own. */
  #nameOf(message: Message | undefined): Peer | undefined {
    return this.#initializedAs ?? toPeer(metaOf(message?.value.params, 'clientInfo')) ?? this.#lastNamed;
  }

  #hold(steps: readonly Step[], text: ClientText, route: Route): Omit<Held, 'owner' | 'bytes'> {
    const { recording } = this.#parts;
    const withdrawal = new AbortController();
    setMaxListeners(0, withdrawal.signal);
    if (route.signal?.aborted) withdrawal.abort();
    route.signal?.addEventListener('abort', () => withdrawal.abort());
    for (const { message, call } of steps.filter(({ getsAnswer }) => getsAnswer)) {
      const { id, method, params } = message.value;
      const request = { key: message.key, value: { id, method }, exact: () => ({ id, method }) };
      const wantsTask = Boolean(objectAt({ params }, 'params').task);
      const awaited = { call, request, wantsTask, withdrawal };
      this.#awaited.set(message.key!, awaited);
      this.#byRequest.set(message, awaited);
    }

    // Calls under one failure policy reach the server in the client's order, although receipts may come in another.
    const modes = steps.flatMap(({ begin }) => (begin ? recording.failureModeOf(begin.tool) : []));
    const earlier = Promise.all(modes.flatMap((mode) => this.#latest.get(mode) ?? []));
    const decided = recordSteps(steps, recording, withdrawal).then(async (refusal) => {
      if (!refusal) await earlier;
      const fault = refusal ?? (withdrawal.signal.aborted ? WITHDRAWN : undefined);
      const refused = fault && (await this.#release(steps, text, fault));
      // The promise is wrapped, so that a decision does not wait for a reader that may have stopped.
      return { delivery: refused ? route.refuse(refused) : this.#forward(steps, route) };
    });
    const settled = Promise.all([earlier, decided]).then(() => undefined);
    for (const mode of modes) this.#latest.set(mode, settled);
    return { withdrawal, decided, delivered: decided.then(({ delivery }) => delivery) };
  }

  async #forward(steps: readonly Step[], route: Route): Promise<void> {
    for (const { call, begin, getsAnswer } of steps) if (begin || getsAnswer) call.state = 'running';
    const outcome = (await route.forward()) ? ({ state: 'completed' } as const) : unknownOutcome('not-delivered');
    // Nothing answers an answer, so one that is an action of its own is complete once the server has it.
    for (const { call, begin, getsAnswer } of steps) if (begin && !getsAnswer) await call.end(outcome);
  }

  /** Frees what a held message had taken. The recorder has already recorded why it is refused. */
  async #release(steps: readonly Step[], text: ClientText, fault: ProxyError): Promise<Refusal> {
    const messages = text.messages.filter((message) => !this.#byRequest.get(message)?.isCancelled);
    for (const key of requestKeys(text.messages)) if (!this.#awaited.delete(key)) this.#requests.take(key);
    await undoSteps(steps, fault);
    return messages.length > 0 ? this.#refusal(fault, { ...text, messages }) : { fault };
  }

  async #refuse(fault: ProxyError, text: ClientText, route: Route): Promise<void> {
    const calls = text.messages.filter(({ value }) => value.method === CALL);
    const named = calls.map((call) => ({ name: objectAt(call.value, 'params').name, client: this.#nameOf(call) }));
    const denials = named.length > 0 ? named : [{ client: this.#nameOf(text.messages[0]) }];
    await this.#parts.recording.recordRefusal(fault, this.client.owner, denials);
    await route.refuse(this.#refusal(fault, text));
  }

  #refusal(fault: ProxyError, { messages, isBatch }: ClientText): Refusal {
    if (messages.length === 0) return { fault, toClient: errorAnswer(undefined, fault) };
    const join = (answers: string[]): string | undefined =>
      isBatch && answers.length > 0 ? `[${answers.join(',')}]` : answers[0];
    // Leave out an ID that is still in use, or the client would take the error for the answer to its earlier request.
    const isFree = ({ key }: Message): boolean => !this.#awaited.has(key!) && !this.#requests.has(key!);
    // JSON-RPC has no reply to a notification or an answer.
    const requests = messages.filter((message) => 'id' in message.value && !isAnswer(message));
    const answers = messages.filter((message) => this.#questionOf(message));
    return {
      fault,
      toClient: join(requests.map((request) => errorAnswer(isFree(request) ? request : undefined, fault))),
      toServer: join(answers.map((answer) => errorAnswer(answer, fault))),
    };
  }

  async #noteFromClient(message: Message, { isStranger }: Route): Promise<void> {
    const { key, value } = message;
    const { method } = value;
    const question = isAnswer(message) && !isStranger && this.client.questions.find(key);
    if (question) question.unanswered--;
    if (typeof method !== 'string' || method === '') return;
    const params = objectAt(value, 'params');
    if (key !== undefined) {
      const short = (text: unknown): string =>
        typeof text === 'string' && text.length <= MAX_REMEMBERED_TEXT ? text : '';
      this.#requests.add(key, { method: short(method), taskId: short(params.taskId), isFirstPage: !params.cursor });
    }
    if (isStranger) return;
    if (method === 'initialize') this.#initializedAs ??= toPeer(params.clientInfo);
    this.#lastNamed = this.#nameOf(message);
    if (method === 'notifications/cancelled') await this.#cancel(idKey(params.requestId));
  }

  async #cancel(key: string | undefined): Promise<void> {
    const awaited = this.#awaited.get(key!);
    if (!awaited) return;
    awaited.isCancelled = true;
    if (awaited.call.state === 'waiting') return awaited.withdrawal.abort();
    this.#stopAwaiting(key!);
    await awaited.call.end(unknownOutcome('cancelled-while-running'));
  }

  async #noteAnswer(answer: Part): Promise<void> {
    const { recording, calls, toolList } = this.#parts;
    const { key, value } = answer.message;
    if (key === undefined) return;
    const result = objectAt(value, 'result');
    const request = this.#requests.take(key);
    const info = request?.method === 'initialize' ? result.serverInfo : metaOf(result, 'serverInfo');
    recording.server = toPeer(info) ?? recording.server;
    const tasks = calls.withTask(this.client.owner, request?.taskId);
    switch (request?.method) {
      case undefined:
        return this.#noteCallAnswer(key, answer);
      case 'tools/list':
        return toolList.read(result, request.isFirstPage!);
      case 'tasks/result':
        return void (await Promise.all(tasks.map((call) => call.readTaskResult(answer))));
      case 'tasks/cancel':
      case 'tasks/get':
        if (!isFinal(value.result)) return;
        if (request.method === 'tasks/cancel') for (const call of tasks) call.isGivenUp = true;
        return this.#noteTask({ ...answer, pick: (message) => objectAt(message, 'result') });
      case 'tasks/list':
        for (const index of Array.isArray(result.tasks) ? result.tasks.keys() : []) {
          const pick: Part['pick'] = ({ result }) => objectAt({ task: (result as { tasks: [] }).tasks[index] }, 'task');
          await this.#noteTask({ ...answer, pick });
        }
    }
  }

  async #noteCallAnswer(key: string, answer: Part): Promise<void> {
    const awaited = this.#awaited.get(key);
    if (!awaited || awaited.call.state === 'waiting') return;
    this.#awaited.delete(key);
    const { call, wantsTask } = awaited;
    const status = await call.readAnswer(answer, wantsTask);
    if (!status) return;
    // If the server gives one ID to two tasks, what it says from now on is of the later one.
    const earlier = this.#parts.calls.withTask(call.owner, call.taskId).filter((other) => other !== call);
    await Promise.all(earlier.map((other) => other.abandon('task-id-reused')));
    await call.readTaskStatus(status);
  }

  async #noteTask(status: Part): Promise<void> {
    const { taskId } = status.pick(status.message.value);
    await Promise.all(this.#parts.calls.withTask(this.client.owner, taskId).map((call) => call.readTaskStatus(status)));
  }

  /** Works out which call a server's request comes from. Only a task's ID or the stream that it came on says so. */
  #noteQuestion({ key, value }: Message, method: string, cause?: readonly Message[]): void {
    const { owner, questions } = this.client;
    const { taskId } = objectAt({ task: metaOf(value.params, 'related-task') }, 'task');
    if (taskId !== undefined) return questions.add(key!, method, this.#parts.calls.withTask(owner, taskId), true);
    const calls = this.#forwarded(cause).map(({ call }) => call);
    const hasOtherSource = cause ? requestKeys(cause).length > 1 : this.#requests.hasAnyOf(MAY_ASK);
    questions.add(key!, method, calls, calls.length === 1 && !hasOtherSource);
  }
}

function requestKeys(messages: readonly Message[]): string[] {
  return messages.flatMap(({ value, key }) => (value.method && key !== undefined ? key : []));
}
