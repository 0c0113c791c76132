import { z } from 'zod';
import { parseUtf8 } from '../../../proofs/encoding.js';
import { parseExactJson } from '../../../proofs/json/exact.js';
import { isJsonObject } from '../../../proofs/json/strict.js';
import { label } from '../../recorder/options.js';
import { checked } from '../bodies.js';
import type { ActionRequest, OutcomeReport } from '../messages.js';
import { kindOf, parseLeniently } from './kinds.js';

export type HookEvent = { task: string } & (
  | { kind: 'before'; call: ActionRequest }
  | { kind: 'after'; call: ActionRequest; outcome: OutcomeReport }
  | { kind: 'start' }
  | { kind: 'end' }
);

const name = label.max(256);
const sessionEvent = z.object({ session_id: name });
const toolEvent = z.looseObject({
  tool_name: name,
  tool_input: z.unknown().refine((input) => input !== undefined, 'it is missing'),
  tool_use_id: name.nullish(),
  agent_id: name.nullish().catch(undefined),
  model: name.nullish().catch(undefined),
});

const FAILURE_FIELDS = ['error', 'isError', 'is_error', 'exit_code', 'exitCode'];

/** Gemini CLI tells how a shell command ended only in the first or the last lines of its text for the model. */
const GEMINI_SHELL = {
  cancelled: /^(<\w+>\n)?Command was (automatically )?cancelled/,
  leftRunning: /^(<\w+>\n)?Command (is running in|moved to) background/,
  failed: /\n(Exit Code|Signal): [^\n]+(\n(Background PIDs|Process Group PGID): [^\n]+){0,2}(\n<\/\w+>)?$/,
};

/** @throws `malformed`, or a 400 problem. */
export function readEvent(bytes: Uint8Array): HookEvent {
  const { fields, isExact } = parseEvent(bytes);
  const kind = kindOf(fields);
  const task = `session/${checked(sessionEvent, fields).session_id}`;
  if (kind === 'start' || kind === 'end') return { kind, task };
  const event = checked(toolEvent, fields);
  const call: ActionRequest = {
    tool: event.tool_name,
    parameters: event.tool_input,
    task,
    tool_call_id: event.tool_use_id ?? undefined,
    release: { model: event.model ?? undefined },
    evidence: event.agent_id ? [`subagent/${event.agent_id}`] : undefined,
  };
  if (kind === 'before') return { kind, task, call };
  const outcome = outcomeOf(event);
  if (!isExact && outcome.state !== 'unknown') outcome.result = { event: Buffer.from(bytes).toString('base64') };
  return { kind: 'after', task, call, outcome };
}

function parseEvent(bytes: Uint8Array): { fields: unknown; isExact: boolean } {
  const text = parseUtf8(bytes, 'the event').replace(/^\ufeff/, '');
  try {
    return { fields: parseExactJson(text, 'the event'), isExact: true };
  } catch (error) {
    // A tool's output may have no canonical form, as when it is cut inside an emoji. It has run, and must be recorded.
    const fields = parseLeniently(bytes);
    if (kindOf(fields) !== 'after') throw error;
    return { fields, isExact: false };
  }
}

function outcomeOf(event: z.output<typeof toolEvent>): OutcomeReport {
  const { tool_response: result } = event;
  const unknown = (reason: string): OutcomeReport => ({ state: 'unknown', reason });
  if (event.hook_event_name === 'PostToolUseFailure')
    return event.is_interrupt ? unknown('cancelled-while-running') : { state: 'failed', result: event.error };
  if (result === undefined || result === null) return unknown('not-understood');
  if (!isJsonObject(result)) return { state: 'completed', result };
  const text = event.tool_name === 'run_shell_command' ? String(result.llmContent) : '';
  if (result.interrupted || GEMINI_SHELL.cancelled.test(text)) return unknown('cancelled-while-running');
  if (result.backgroundTaskId || result.status === 'async_launched' || GEMINI_SHELL.leftRunning.test(text))
    return unknown('left-running');
  const hasFailed = FAILURE_FIELDS.some((field) => result[field]) || result.success === false;
  return { state: hasFailed || GEMINI_SHELL.failed.test(text.slice(-4096)) ? 'failed' : 'completed', result };
}
