import type { JsonObject } from '../../proofs/json/strict.js';
import type { OutcomeReport } from '../gateway/messages.js';
import { copyAsJson } from '../recorder/digests.js';
import { objectAt } from './json-rpc.js';

/** How a call ended: with an answer and the line that held it, with the last status of its task, or unseen. */
export type Outcome =
  | { kind: 'answer'; answer: JsonObject; line: Buffer }
  | { kind: 'task'; status: JsonObject }
  | { kind: 'unknown'; reason: 'cancelled-while-running' | 'server-ended' };

export function toReport(outcome: Outcome): OutcomeReport {
  if (outcome.kind === 'unknown') return { state: 'unknown', reason: outcome.reason };
  const result = toRecordedResult(outcome);
  return { state: result.failed ? 'failed' : 'completed', result };
}

/** The value whose digest is recorded as the call's result. */
function toRecordedResult(outcome: Exclude<Outcome, { kind: 'unknown' }>): { failed: boolean } & JsonObject {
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
