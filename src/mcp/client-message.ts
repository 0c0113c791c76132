import { isUtf8 } from 'node:buffer';
import { messageOf, quote } from '../../proofs/errors.js';
import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import { findLookalike, findRepeatedKey, scanJson } from '../gateway/ambiguous-keys.js';
import { MAX_NAME_LENGTH } from '../gateway/config.js';
import { MAX_ID_LENGTH, objectAt, RPC_ERROR, toMessages, type Message, type ProxyError } from './json-rpc.js';

export const CALL = 'tools/call';
export const TASK_UPDATE = 'tasks/update';
const MESSAGE_KEYS = ['id', 'method', 'params', 'result'];
/** The methods that are recorded, each with the parameters that the record depends on. */
const RECORDED = new Map([
  [CALL, ['name', 'arguments', 'task', 'inputResponses', 'requestState']],
  [TASK_UPDATE, ['taskId', 'inputResponses']],
]);
const MAX_BATCH = 1024;
/** For any message. What is recorded has the recorder's far lower limit. */
const MAX_NESTING = 2 ** 17;

/** A line or a body from the client. */
export interface ClientText {
  messages: Message[];
  isBatch: boolean;
  bytes: number;
  /** Why none of it may reach the server. */
  fault?: ProxyError;
}

/**
 * Reads what a client sent. Servers differ in how they read JSON, so it has a fault if a lenient server might find a
 * call in it, or input to a call, that differs from what the proxy finds.
 */
export function readClientText(bytes: Buffer, framing: 'line' | 'body'): ClientText {
  const decoded = new TextDecoder().decode(bytes);
  const text = decoded.replace(/\r?\n$/, '');
  const read: ClientText = { messages: [], isBatch: false, bytes: bytes.length };
  const refuse = (message: string, code: number = RPC_ERROR.request): ClientText => {
    return { ...read, fault: { code, reason: 'bad-message', message } };
  };
  if (framing === 'line' && /^[ \t\r]*$/.test(text)) return read;
  const excess = findExcess(text);
  if (excess) return refuse(excess);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return refuse(`the ${framing} is not one JSON value`, RPC_ERROR.parse);
  }

  const members = [value].flat();
  const messages = (read.messages = toMessages(members, text));
  read.isBatch = Array.isArray(value);
  if (!isUtf8(bytes)) return refuse(`the ${framing} is not UTF-8`);
  // JSON treats a carriage return as white space, but many line readers start another message there.
  if (framing === 'line' && text.includes('\r')) return refuse('the line has a carriage return inside it');
  if (messages.length < members.length) return refuse('a message must be a JSON object');
  const repeated = findRepeatedKey(text, read.isBatch ? 2 : 1);
  if (repeated !== undefined) return refuse(`the message has the key ${quote(repeated)} twice`);
  const ambiguity = messages.map(({ value }) => findAmbiguity(value)).find(Boolean);
  if (ambiguity) return refuse(ambiguity);

  for (const message of messages) {
    const method = message.value.method as string;
    if (!RECORDED.has(method)) continue;
    if (framing === 'line' && text === decoded) return refuse(`the ${method} has no line end`);
    if (message.key === undefined) {
      return refuse(`a ${method} needs an id: a whole number, or text of up to ${MAX_ID_LENGTH} characters`);
    }
    const problem = paramsProblem(method, objectAt(message.value, 'params')) ?? exactnessProblem(message);
    if (problem) return { ...read, fault: badParameters(problem) };
  }
  return read;
}

export function badParameters(message: string): ProxyError {
  return { code: RPC_ERROR.params, reason: 'bad-parameters', message };
}

/** A digest is of a value as the proxy parses it, so the server must not be able to parse it differently. */
export function exactnessProblem(message: Message): string | undefined {
  try {
    return void message.exact();
  } catch (error) {
    // Leave the key out of the message: it may be part of the arguments, and the message is logged.
    return messageOf(error).replace(/the key .* twice$/s, 'a key twice');
  }
}

/** Checks the limits before the text is parsed, which could take seconds. */
function findExcess(text: string): string | undefined {
  const isBatch = /^\s*\[/.test(text);
  let members = 1;
  let excess: string | undefined;
  scanJson(text, (mark, level) => {
    if (level > MAX_NESTING) excess = `the message nests deeper than ${MAX_NESTING}`;
    if (isBatch && level === 1 && mark === ',' && ++members > MAX_BATCH)
      excess = `a batch has at most ${MAX_BATCH} messages`;
    return excess !== undefined;
  });
  return excess;
}

function findAmbiguity(message: JsonObject): string | undefined {
  const { method = '' } = message;
  if (typeof method !== 'string') return 'the method is not text';
  if (method && 'result' in message) return 'the message is both a request and an answer';
  const like = [...RECORDED.keys()].find((known) => findLookalike([method], [known]));
  return like ? `the method ${quote(method)} could be taken for ${like}` : keyProblem(message, MESSAGE_KEYS);
}

function keyProblem(object: JsonObject, known: readonly string[]): string | undefined {
  const key = Object.hasOwn(object, '__proto__') ? '__proto__' : findLookalike(Object.keys(object), known);
  return key && `the key ${quote(key)} could be taken for another`;
}

function paramsProblem(method: string, params: JsonObject): string | undefined {
  const { name, taskId } = params;
  if (method === TASK_UPDATE) {
    if (typeof taskId !== 'string') return "the task's ID must be text";
  } else if (typeof name !== 'string' || name === '' || name.length > MAX_NAME_LENGTH) {
    return `the tool's name must be text of 1 to ${MAX_NAME_LENGTH} characters`;
  } else if (!isJsonObject(params.arguments ?? {})) {
    return 'the arguments must be an object';
  }
  return keyProblem(params, RECORDED.get(method)!);
}
