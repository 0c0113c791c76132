import { LRUCache } from 'lru-cache';
import type { Call } from './call.js';
import { CALL, TASK_UPDATE } from './client-message.js';
import { objectAt, requestKeys, type Envelope, type Message } from './json-rpc.js';
import { unknownOutcome } from './outcome.js';

/** A cancelled request may never be answered, so the oldest requests are forgotten beyond this number. */
const MAX_OTHER_REQUESTS = 16_384;
const MAX_REMEMBERED_TEXT = 1024;

/** A request whose answer is a call's. */
export interface CallRequest {
  call: Call;
  /** The request without its parameters. */
  envelope: Envelope;
  wantsTask: boolean;
  isCancelled?: boolean;
}

/** What the proxy needs to know about any other request when its answer comes. */
export interface OtherRequest {
  /** Empty if it is not known. */
  method: string;
  taskId?: string;
  isFirstPage?: boolean;
}

/** The client's requests that the server may still answer, in one space of IDs. */
export class OpenRequests {
  readonly #calls = new Map<string | undefined, CallRequest>();
  /** The same by the request itself, since a client may use an ID again while the old one's stream is still open. */
  readonly #byMessage = new WeakMap<Message, CallRequest>();
  readonly #others = new LRUCache<string, { request: OtherRequest; count: number }>({
    // With `max`, the cache would allocate all its places at once, and over HTTP there may be one for each request.
    maxSize: MAX_OTHER_REQUESTS,
    sizeCalculation: () => 1,
  });

  has(key: string | undefined): boolean {
    return key !== undefined && (this.#calls.has(key) || this.#others.has(key));
  }

  /** Whether one of the other requests may have one of these methods. A call that was given up counts among them. */
  hasAnyOf(methods: readonly string[]): boolean {
    return this.#others.find(({ request: { method } }) => method === '' || methods.includes(method)) !== undefined;
  }

  /** Whether a call would share its ID with another request, and so could be recorded with the wrong outcome. */
  wouldShareId(messages: readonly Message[]): boolean {
    const keys = requestKeys(messages);
    const isShared = (key: string): boolean => this.#others.has(key) || keys.indexOf(key) !== keys.lastIndexOf(key);
    const recorded = messages.filter(({ value }) => value.method === CALL || value.method === TASK_UPDATE);
    return keys.some((key) => this.#calls.has(key)) || requestKeys(recorded).some(isShared);
  }

  addCall(message: Message, call: Call): void {
    const { key, value } = message;
    const wantsTask = Boolean(objectAt(value, 'params').task);
    const request = { call, envelope: { key, value: { id: value.id } }, wantsTask };
    this.#calls.set(key, request);
    this.#byMessage.set(message, request);
  }

  addOther({ key, value }: Message): void {
    if (key === undefined) return;
    const { taskId, cursor } = objectAt(value, 'params');
    const short = (text: unknown): string =>
      typeof text === 'string' && text.length <= MAX_REMEMBERED_TEXT ? text : '';
    this.#remember(key, { method: short(value.method), taskId: short(taskId), isFirstPage: !cursor });
  }

  /** Gives the call's request that an answer is for. One that the server does not have yet cannot be answered. */
  takeCall(key: string): CallRequest | undefined {
    const request = this.#calls.get(key);
    return request && request.call.state !== 'waiting' && this.#calls.delete(key) ? request : undefined;
  }

  takeOther(key: string): OtherRequest | undefined {
    const entry = this.#others.get(key);
    if (entry && --entry.count === 0) this.#others.delete(key);
    return entry?.request;
  }

  /** The calls' requests, of all or of `among`, that the server has and has not answered. */
  running(among?: readonly Message[]): CallRequest[] {
    const all = among ? among.flatMap((message) => this.#byMessage.get(message) ?? []) : [...this.#calls.values()];
    return all.filter((one) => one.call.state !== 'waiting' && this.#calls.get(one.envelope.key) === one);
  }

  /** Frees the IDs of requests that were held and then refused. @returns those that the client has not cancelled. */
  release(messages: readonly Message[]): Message[] {
    for (const key of requestKeys(messages)) if (!this.#calls.delete(key)) this.takeOther(key);
    return messages.filter((message) => !this.#byMessage.get(message)?.isCancelled);
  }

  /** Ends a running call. One that waits is only marked, so that its withdrawal sends the client no answer. */
  async cancel(key: string | undefined): Promise<void> {
    const request = this.#calls.get(key);
    if (!request) return;
    request.isCancelled = true;
    if (request.call.state !== 'waiting') await this.#end(request, 'cancelled-while-running');
  }

  /**
   * Ends the calls among requests whose answers will not come.
   * @param isRejected frees their IDs, because the server did not take them and the client may send them again.
   */
  async giveUp(messages: readonly Message[], reason: string, isRejected: boolean): Promise<void> {
    const endings = this.running(messages).map((request) => this.#end(request, reason));
    if (isRejected) for (const key of requestKeys(messages)) this.takeOther(key);
    await Promise.all(endings);
  }

  /** The server may still answer, so the ID stays in use. */
  #end({ call, envelope: { key } }: CallRequest, reason: string): Promise<void> {
    this.#calls.delete(key);
    this.#remember(key!, { method: CALL });
    return call.end(unknownOutcome(reason));
  }

  #remember(key: string, request: OtherRequest): void {
    const count = (this.#others.get(key)?.count ?? 0) + 1;
    // If an ID is used twice, an answer could be for either request, so neither's details are kept.
    this.#others.set(key, { request: count === 1 ? request : { method: '' }, count });
  }
}
