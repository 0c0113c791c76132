import { AnchorlogError } from '../../proofs/errors.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import { copyAsJson } from '../recorder/digests.js';
import { objectAt } from './json-rpc.js';

/** What we saw of a call's end: its answer and the line that held it, the last status of its task, or nothing. */
export type Outcome =
  | { kind: 'answer'; answer: JsonObject; line: Buffer }
  | { kind: 'task'; status: JsonObject }
  | { kind: 'unknown'; reason: 'cancelled-while-running' | 'server-ended' };

/** What the outcome's digest is of. */
export type Result = { failed: boolean } & JsonObject;

/** @throws if nobody knows the outcome. The chain gets the error's code. */
export function resultOf(outcome: Outcome): Result {
  if (outcome.kind === 'unknown') throw new AnchorlogError(outcome.reason, 'the call may have taken effect');
  if (outcome.kind === 'task') return { failed: outcome.status.status !== 'completed', task: outcome.status };
  const { answer, line } = outcome;
  const failed = Boolean(answer.error || objectAt(answer, 'result').isError);
  try {
    return copyAsJson({ failed, result: answer.result, error: answer.error });
  } catch {
    // Text cut in the middle of an emoji has no canonical form, and must still get a digest.
    return { failed, line: line.toString('base64') };
  }
}
