import { isUtf8 } from 'node:buffer';
import { messageOf, quote } from '../../proofs/errors.js';
import { isJsonObject, parseStrictJson, type JsonObject } from '../../proofs/json/strict.js';
import { findLookalike, findRepeatedKey } from '../gateway/ambiguous-keys.js';
import { MAX_NAME_LENGTH } from '../gateway/config.js';
import { isId, MAX_ID_LENGTH, objectAt, RPC_ERROR, type Id, type ProxyError } from './json-rpc.js';
import { hasLineEnd } from './lines.js';

const CALL = 'tools/call';
const MESSAGE_KEYS = ['id', 'method', 'params'];
const CALL_KEYS = ['name', 'arguments', 'task'];
const MAX_BATCH = 1024;

export interface ToolCall {
  id: Id;
  name: string;
  arguments: JsonObject;
  /** Whether the client asked for a task, in which case the first answer may be only the task's handle. */
  asTask: boolean;
}

export type ClientLine =
  | { kind: 'call'; call: ToolCall; messages: JsonObject[] }
  | { kind: 'other'; messages: JsonObject[] }
  | { kind: 'refused'; fault: ProxyError; messages: JsonObject[]; isBatch: boolean };

/**
 * Classifies a line from the client. Servers differ in how they read JSON, so a line is `other`, and passes unrecorded,
 * only if neither the proxy nor a lenient server could take it for a call.
 */
export function readClientLine(line: Buffer): ClientLine {
  const text = new TextDecoder().decode(line).replace(/\r?\n$/, '');
  if (/^[ \t\r]*$/.test(text)) return { kind: 'other', messages: [] };
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    const fault = { code: RPC_ERROR.parse, reason: 'bad-message', message: 'the line is not one JSON value' };
    return { kind: 'refused', fault, messages: [], isBatch: false };
  }

  const isBatch = Array.isArray(value);
  const members = [value].flat();
  const messages = members.slice(0, MAX_BATCH).filter(isJsonObject);
  const refuse = (message: string, code: number = RPC_ERROR.request, reason = 'bad-message'): ClientLine => {
    return { kind: 'refused', fault: { code, reason, message }, messages, isBatch };
  };
  if (!isUtf8(line)) return refuse('the line is not UTF-8');
  // JSON treats a carriage return as white space, but many line readers start another message there.
  if (text.includes('\r')) return refuse('the line has a carriage return inside it');
  if (members.length > MAX_BATCH) return refuse(`a batch has at most ${MAX_BATCH} messages`);
  if (messages.length < members.length) return refuse('a message must be a JSON object');
  const repeated = findRepeatedKey(text, isBatch ? 2 : 1);
  if (repeated !== undefined) return refuse(`the message has the key ${quote(repeated)} twice`);
  const ambiguity = messages.map(findAmbiguity).find(Boolean);
  if (ambiguity) return refuse(ambiguity);
  if (!messages.some(({ method }) => method === CALL)) return { kind: 'other', messages };

  if (isBatch) return refuse(`a ${CALL} must have a line of its own, not be in a batch`);
  if (!hasLineEnd(line)) return refuse(`the ${CALL} has no line end`);
  const message = messages[0]!;
  if (!isId(message.id)) {
    return refuse(`a ${CALL} needs an id: a whole number, or text of up to ${MAX_ID_LENGTH} characters`);
  }
  const params = objectAt(message, 'params');
  const problem = paramsProblem(params, text);
  if (problem) return refuse(problem, RPC_ERROR.params, 'bad-parameters');
  const [name, asTask] = [params.name as string, isJsonObject(params.task)];
  return { kind: 'call', call: { id: message.id, name, arguments: objectAt(params, 'arguments'), asTask }, messages };
}

function findAmbiguity(message: JsonObject): string | undefined {
  const { method = '' } = message;
  if (typeof method !== 'string') return 'the method is not text';
  if (findLookalike([method], [CALL])) return `the method ${quote(method)} could be taken for ${CALL}`;
  return keyProblem(message, MESSAGE_KEYS);
}

function keyProblem(object: JsonObject, known: readonly string[]): string | undefined {
  const key = Object.hasOwn(object, '__proto__') ? '__proto__' : findLookalike(Object.keys(object), known);
  return key && `the key ${quote(key)} could be taken for another`;
}

function paramsProblem(params: JsonObject, text: string): string | undefined {
  const { name } = params;
  if (typeof name !== 'string' || name === '' || name.length > MAX_NAME_LENGTH) {
    return `the tool's name must be text of 1 to ${MAX_NAME_LENGTH} characters`;
  }
  if (!isJsonObject(params.arguments ?? {})) return 'the arguments must be an object';
  try {
    // The recorded digest is of the arguments as the proxy parses them, so the server must not be able to parse them
    // differently.
    parseStrictJson(text, 'the call');
  } catch (error) {
    // Leave the key out of the message: it may be part of the arguments, and the message is logged.
    return messageOf(error).replace(/the key .* twice$/s, 'a key twice');
  }
  return keyProblem(params, CALL_KEYS);
}
