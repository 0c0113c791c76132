// This folder is `anchorlog mcp`, a proxy between MCP clients and a server that records each `tools/call`. Start with
// `Relay` below, then steps.ts, server-reader.ts and call.ts. The transports are in stdio/ and http/. Neither a call
// nor input to one may reach the server before the recorder allows it, so what a lenient server might read as either is
// refused.

import { setMaxListeners } from 'node:events';
import type { Held } from './calls.js';
import { badParameters, CALL, exactnessProblem, type ClientText } from './client-message.js';
import {
  errorAnswer,
  idKey,
  isAnswer,
  metaOf,
  objectAt,
  requestKeys,
  RPC_ERROR,
  type Message,
  type ProxyError,
} from './json-rpc.js';
import { unknownOutcome } from './outcome.js';
import { ClientState, type ProxyParts } from './parts.js';
import type { Question } from './questions.js';
import { toPeer, type Peer } from './recording.js';
import { OpenRequests } from './requests.js';
import { ServerReader } from './server-reader.js';
import { planStep, recordSteps, undoSteps, type Step } from './steps.js';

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
  /** Set if the sender may be another client. It continues nothing, and cancels only if the server takes it. */
  isStranger?: boolean;
  /** Set if the server may have asked the sender things that this relay did not see. */
  refusesUnasked?: boolean;
}

/** Follows the messages that share one space of request IDs, and decides which of the client's go to the server. */
export class Relay {
  readonly client: ClientState;
  readonly requests = new OpenRequests();
  readonly fromServer: ServerReader;
  readonly #parts: ProxyParts;
  /** For each failure policy, the decision on the latest call. */
  readonly #latest = new Map<string, Promise<unknown>>();
  #initializedAs: Peer | undefined;
  #lastNamed: Peer | undefined;

  /** @param knownAs is the client's name from requests that this relay did not see. */
  constructor(parts: ProxyParts, client = new ClientState(), knownAs?: Peer) {
    this.#lastNamed = knownAs;
    this.#parts = parts;
    this.client = client;
    this.fromServer = new ServerReader(parts, client, this.requests);
  }

  /** Forwards, refuses or holds what a client sent. It resolves without waiting for what it holds. */
  async fromClient(text: ClientText, route: Route): Promise<void> {
    const { calls } = this.#parts;
    const { owner } = this.client;
    const { messages } = text;
    const fault =
      text.fault ?? (this.requests.wouldShareId(messages) ? REUSED_ID : this.#checkAnswers(messages, route));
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
    for (const message of messages) if (!answered.has(message)) this.#note(message, route);
    if (steps.length > 0)
      calls.hold({ owner, keys: requestKeys([...answered]), bytes, ...this.#hold(steps, text, route) });
    await Promise.all([...endings, route.isStranger || this.#cancel(messages)]);
    if (steps.length === 0 && (await route.forward()) && route.isStranger) await this.#cancel(messages);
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

  #hold(steps: readonly Step[], text: ClientText, route: Route): Omit<Held, 'owner' | 'keys' | 'bytes'> {
    const { recording } = this.#parts;
    const withdrawal = new AbortController();
    setMaxListeners(0, withdrawal.signal);
    if (route.signal?.aborted) withdrawal.abort();
    route.signal?.addEventListener('abort', () => withdrawal.abort());
    for (const { message, call, getsAnswer } of steps) if (getsAnswer) this.requests.addCall(message, call);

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
    const messages = this.requests.release(text.messages);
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
    const isFree = ({ key }: Message): boolean => !this.requests.has(key);
    // JSON-RPC has no reply to a notification or an answer.
    const requests = messages.filter((message) => 'id' in message.value && !isAnswer(message));
    const answers = messages.filter((message) => this.#questionOf(message));
    return {
      fault,
      toClient: join(requests.map((request) => errorAnswer(isFree(request) ? request : undefined, fault))),
      toServer: join(answers.map((answer) => errorAnswer(answer, fault))),
    };
  }

  #note(message: Message, { isStranger }: Route): void {
    const { method } = message.value;
    if (method) this.requests.addOther(message);
    if (isStranger) return;
    const question = isAnswer(message) && this.client.questions.find(message.key);
    if (question) question.unanswered--;
    if (method === 'initialize') this.#initializedAs ??= toPeer(objectAt(message.value, 'params').clientInfo);
    this.#lastNamed = this.#nameOf(message);
  }

  async #cancel(messages: readonly Message[]): Promise<void> {
    const notices = messages.filter(({ value }) => value.method === 'notifications/cancelled');
    if (notices.length === 0) return;
    const keys = notices.map(({ value }) => idKey(objectAt(value, 'params').requestId));
    this.#parts.calls.withdraw(this.client.owner, new Set(keys));
    // A running call is ended only in this space of IDs, since one elsewhere may be another client's.
    await Promise.all(keys.map((key) => this.requests.cancel(key)));
  }
}
