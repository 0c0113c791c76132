import { AnchorlogError } from '../../proofs/errors.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import { copyAsJson } from '../recorder/digests.js';
import { objectAt } from './json-rpc.js';

/** How a call ended: with an answer and the line that held it, with the last status of its task, or unseen. */
export type Outcome =
  | { kind: 'answer'; answer: JsonObject; line: Buffer }
  | { kind: 'task'; status: JsonObject }
  | { kind: 'unknown'; reason: 'cancelled-while-running' | 'server-ended' };

/** The value whose digest is recorded as the call's result. */
export type RecordedResult = { failed: boolean } & JsonObject;

/**
 * Converts an outcome to the value to record.
 * @throws if the outcome is unknown, so that the chain records a failure with that error's code.
 */
export function toRecordedResult(outcome: Outcome): RecordedResult {
  if (outcome.kind === 'unknown') throw new AnchorlogError(outcome.reason, 'the call may have taken effect');
  if (outcome.kind === 'task') return { failed: outcome.status.status !== 'completed', task: outcome.status };
  const { answer, line } = outcome;
  const failed = Boolean(answer.error || objectAt(answer, 'result').isError);
  try {
    return copyAsJson({ failed, result: answer.result, error: answer.error });
  } catch {
    // An answer may have no canonical JSON form, as when text is cut in the middle of an emoji. It must still get a
    // digest, so the line's bytes are used.
    return { failed, line: line.toString('base64') };
  }
}
