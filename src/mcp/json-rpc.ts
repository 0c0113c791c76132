import { parseExactJson } from '../../proofs/json/exact.js';
import { ExactNumber } from '../../proofs/json/exact-number.js';
import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';

export const RPC_ERROR = { parse: -32700, request: -32600, params: -32602, internal: -32603, headers: -32020 } as const;
export const MAX_ID_LENGTH = 128;
/** The most bytes of a line, a body or an event. */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

/** Finds the members that may hold a request's ID with too many digits for a double. */
const LONG_ID = /("(?:id|requestId)"\s*:\s*)(-?\d{16,})(?=\s*[,}])/g;

/** The error that the proxy sends in place of an answer from the other side. */
export interface ProxyError {
  code: number;
  reason: string;
  message: string;
}

/** One message of a line, a body or an event. */
export interface Message {
  /** As a lenient reader sees it, except that a long ID is an `ExactNumber`. */
  value: JsonObject;
  /** Its ID, as `idKey` gives it. */
  key: string | undefined;
  /** The message with every number exact. @throws `malformed` if two parsers could read the text differently. */
  exact(): JsonObject;
}

/** As much of a request as an answer to it needs. */
export type Envelope = Pick<Message, 'key' | 'value'>;

/** The error for a call that the server may have run, and whose answer will not come. */
export function unanswered(reason: string, why = 'the server ended before it answered'): ProxyError {
  return { code: RPC_ERROR.internal, reason, message: `${why}; the call may have taken effect` };
}

/** The key under which a request's ID is tracked. Some peers answer "7" with 7, so the two share a key. */
export function idKey(id: unknown): string | undefined {
  if (typeof id === 'string') return id.length <= MAX_ID_LENGTH ? id : undefined;
  const isNumber = typeof id === 'number' || id instanceof ExactNumber;
  return isNumber && /^-?\d+$/.test(id.toString()) ? id.toString() : undefined;
}

export function isAnswer({ value }: Message): boolean {
  return !value.method && ('result' in value || 'error' in value);
}

export function requestKeys(messages: readonly Message[]): string[] {
  return messages.flatMap(({ value, key }) => (value.method && key !== undefined ? key : []));
}

export function objectAt(parent: unknown, key: string): JsonObject {
  return isJsonObject(parent) && isJsonObject(parent[key]) ? parent[key] : {};
}

/** What a request's parameters or a result say under one of MCP's own keys of `_meta`. */
export function metaOf(parent: unknown, name: string): unknown {
  return objectAt(parent, '_meta')[`io.modelcontextprotocol/${name}`];
}

/** The text of an error answer. Without a message, or a usable ID, it has no ID. */
export function errorAnswer(to: Envelope | undefined, { code, reason, message }: ProxyError): string {
  const id = to?.key !== undefined && (typeof to.value.id === 'string' ? JSON.stringify(to.key) : to.key);
  const error = JSON.stringify({ code, message: `anchorlog: ${message}`, data: { reason } });
  return `{"jsonrpc":"2.0",${id ? `"id":${id},` : ''}"error":${error}}`;
}

/** Gives the objects among `members`, which `JSON.parse` found in `text`. */
export function toMessages(members: readonly unknown[], text: string): Message[] {
  let exact: unknown[] | Error | undefined;
  const exactAt = (index: number): JsonObject => {
    try {
      exact ??= [parseExactJson(text, 'the message')].flat();
    } catch (error) {
      exact = error as Error;
    }
    if (exact instanceof Error) throw exact;
    return exact[index] as JsonObject;
  };
  // IDs must be exact even in a text that `parseExactJson` refuses, such as a result that is cut inside an emoji.
  let quoted: unknown[] | undefined;
  const keepDigits = (holder: JsonObject, name: string, twin: (members: unknown[]) => unknown): void => {
    if (typeof holder[name] !== 'number' || Math.abs(holder[name]) <= Number.MAX_SAFE_INTEGER) return;
    quoted ??= [JSON.parse(text.replace(LONG_ID, '$1"$2"')) as unknown].flat();
    const digits = (twin(quoted) as JsonObject)[name];
    holder[name] = typeof digits === 'string' ? new ExactNumber(digits) : null;
  };
  return members.flatMap((value, index) => {
    if (!isJsonObject(value)) return [];
    keepDigits(value, 'id', (all) => all[index]);
    keepDigits(objectAt(value, 'params'), 'requestId', (all) => objectAt(all[index], 'params'));
    return { value, key: idKey(value.id), exact: () => exactAt(index) };
  });
}

/** Parses what a server sent. Invalid JSON gives no messages, since it is passed on whatever it holds. */
export function readServerMessages(bytes: Buffer): Message[] {
  const text = new TextDecoder().decode(bytes);
  try {
    return toMessages([JSON.parse(text) as unknown].flat(), text);
  } catch {
    return [];
  }
}
