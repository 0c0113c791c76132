import type { IncomingHttpHeaders } from 'node:http';
import { LRUCache } from 'lru-cache';
import { fingerprint } from '../call.js';
import type { Message } from '../json-rpc.js';
import { ClientState, type ProxyParts } from '../parts.js';
import { Relay } from '../relay.js';
import { ClientNames } from './client-names.js';
import { credentialsOf, isStateless } from './headers.js';

const MAX_CLIENTS = 4096;
const MAX_EVENT_IDS = 16_384;

interface Session {
  relay: Relay;
  /** The last credentials that the server accepted in it. */
  credentials: string;
}

/** Where one HTTP request belongs. */
export interface Place {
  relay: Relay;
  /** Whether it names a session, but with other credentials than the server last accepted there. */
  isStranger: boolean;
  /** Notes the head of the server's answer, and ends the calls of a session that is over. */
  noteAnswer(status: number, headers: IncomingHttpHeaders): Promise<void>;
  /** Notes an ID with which the client may resume this request's stream. */
  noteEventId(id: string): void;
}

/**
 * Keeps clients apart. A client is a session if it has one, and otherwise its credentials. Clients without sessions may
 * share credentials and use the same request IDs, so each of their requests gets a relay of its own.
 */
export class Sessions {
  readonly #parts: ProxyParts;
  readonly #sessions = new LRUCache<string, Session>({ max: MAX_CLIENTS });
  readonly #sessionless = new LRUCache<string, ClientState>({ max: MAX_CLIENTS });
  readonly #names = new ClientNames(MAX_CLIENTS);
  /** The relays of streams without a session, by their events. False if two streams had the event's ID. */
  readonly #resumable = new LRUCache<string, Relay | false>({ max: MAX_EVENT_IDS });

  constructor(parts: ProxyParts) {
    this.#parts = parts;
  }

  place(method: string, headers: IncomingHttpHeaders, messages: readonly Message[]): Place {
    const credentials = credentialsOf(headers);
    const id = isStateless(headers) ? undefined : headers['mcp-session-id'];
    if (id) return this.#inSession(method, String(id), credentials);

    const eventKey = (eventId: unknown): string => fingerprint(`${credentials} ${String(eventId)}`);
    const resumed = method === 'GET' && 'last-event-id' in headers && eventKey(headers['last-event-id']);
    const isFirst = messages.some(({ value }) => value.method === 'initialize');
    // A client keeps to one kind of revision, so one of the other kind does not make its name ambiguous.
    const sender = `${credentials} ${isStateless(headers)}`;
    const relay =
      (resumed && this.#resumable.get(resumed)) ||
      (isFirst ? new Relay(this.#parts) : new Relay(this.#parts, this.#of(credentials), this.#names.of(sender)));
    return {
      relay,
      isStranger: false,
      noteAnswer: (status, { 'mcp-session-id': issued }) => {
        if (status >= 300) return Promise.resolve();
        if (isFirst && issued) this.#sessions.set(fingerprint(String(issued)), { relay, credentials });
        else this.#names.note(sender, messages);
        return Promise.resolve();
      },
      noteEventId: (eventId) => {
        const key = eventKey(eventId);
        if (!isFirst) this.#resumable.set(key, (this.#resumable.get(key) ?? relay) === relay && relay);
      },
    };
  }

  #inSession(method: string, id: string, credentials: string): Place {
    // An ID that the proxy did not see issued may be from before it started, or made up, so it joins no credentials.
    const key = this.#sessions.has(fingerprint(id)) ? fingerprint(id) : `${fingerprint(id)} ${credentials}`;
    const session = this.#sessions.get(key) ?? { relay: new Relay(this.#parts), credentials };
    this.#sessions.set(key, session);
    const isStranger = session.credentials !== credentials;
    const noteAnswer = async (status: number): Promise<void> => {
      if (status < 300) session.credentials = credentials;
      // Some servers answer 404 to a GET only because they offer no stream, or to hide a session from a stranger.
      const isOver = status === 404 ? method === 'POST' && !isStranger : method === 'DELETE' && status < 300;
      if (!isOver) return;
      this.#sessions.delete(key);
      await this.#parts.calls.abandon('session-ended', session.relay.client.owner);
    };
    return { relay: session.relay, isStranger, noteAnswer, noteEventId: () => undefined };
  }

  #of(credentials: string): ClientState {
    const client = this.#sessionless.get(credentials) ?? new ClientState();
    this.#sessionless.set(credentials, client);
    return client;
  }
}
