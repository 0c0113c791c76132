import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import type { OutcomeReport } from '../gateway/messages.js';
import { copyAsJson } from '../recorder/digests.js';
import type { Message } from './json-rpc.js';

/** An object in a server's message, such as an answer or a task's status. */
export interface Part {
  message: Message;
  /** The line, body or event that held the message. */
  bytes: Buffer;
  /** Finds the object in the message. */
  pick: (message: JsonObject) => JsonObject;
}

/** The keys of a result that asks for input or is a task's handle. */
const UNFINISHED_KEYS = ['inputRequests', 'requestState', 'taskId'];

/** The outcome of a call that may have taken effect. */
export function unknownOutcome(reason: string): OutcomeReport {
  return { state: 'unknown', reason };
}

/** Whether a result is the last word on its request. Revisions before 2026-07-28 have no `resultType`. */
export function isFinal(result: unknown): result is JsonObject {
  return isJsonObject(result) && (result.resultType === undefined || result.resultType === 'complete');
}

/** Whether a result says how a tool's call ended. */
function isToolResult(result: unknown): boolean {
  if (!isFinal(result) || typeof (result.isError ?? false) !== 'boolean') return false;
  if (result.resultType === 'complete') return true;
  const keys = Object.keys(result).filter((key) => result[key] !== null);
  if (keys.some((key) => UNFINISHED_KEYS.includes(key))) return false;
  // `toolResult` is what came before `content`.
  if (result.isError || Array.isArray(result.content) || keys.includes('structuredContent') || 'toolResult' in result) {
    return true;
  }
  // An empty result is success with nothing to say, as it is for any other request.
  return keys.every((key) => key === '_meta' || key === 'isError');
}

/** The outcome in an object that has a `result` or an `error`: an answer, or a completed task of 2026-07-28. */
export function outcomeOfAnswer(part: Part): OutcomeReport {
  const { result, error } = part.pick(part.message.value);
  if (!error && !isToolResult(result)) return unknownOutcome('unknown-result');
  const failed = Boolean(error || (result as JsonObject).isError);
  return withDigest(failed, part, ({ result, error }) => ({ result, error }));
}

/** The outcome of a task of which only the last status is known. */
export function outcomeOfStatus(part: Part): OutcomeReport {
  return withDigest(part.pick(part.message.value).status !== 'completed', part, (task) => ({ task }));
}

function withDigest(failed: boolean, part: Part, select: (object: JsonObject) => JsonObject): OutcomeReport {
  const state = failed ? 'failed' : 'completed';
  try {
    return { state, result: copyAsJson({ failed, ...select(part.pick(part.message.exact())) }) };
  } catch {
    // An answer may have no canonical JSON form, as when text is cut in the middle of an emoji. It must still get a
    // digest, so its bytes are used.
    return { state, result: { failed, line: part.bytes.toString('base64') } };
  }
}
