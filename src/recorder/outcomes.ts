import { isPromise } from 'node:util/types';
import { copyAsJson, saltedDigest, type Digested } from './digests.js';
import { OutcomeUnknown } from './errors.js';
import { nextEvent, type AuditEvent, type PendingEvent } from './events.js';
import { validated } from './options.js';
import type { AnyToolOptions } from './requests.js';
import type { StreamEnd } from './streams/open-stream.js';

type Judging = Pick<AnyToolOptions, 'failed' | 'evidence'>;

/** Returns undefined if `describe` throws. The tool has run, so its outcome must be recorded even if a detail fails. */
function orUndefined<T>(describe: () => T): T | undefined {
  try {
    return describe();
  } catch {
    return undefined;
  }
}

/** Builds the outcome event of a tool that returned. The result is recorded only as a salted digest. */
export function outcomeOfResult(
  request: AuditEvent,
  tool: Judging,
  result: unknown,
  toJson = (value: unknown) => value,
): PendingEvent {
  const digested = result === undefined ? undefined : orUndefined(() => saltedDigest(copyAsJson(toJson(result))));
  return withResult(returnedEvent(request, tool, result), digested);
}

/** Builds the outcome event of a tool that returned a stream. Its result is the list of the items that were read. */
export function outcomeOfStream(request: AuditEvent, tool: Judging, source: unknown, end: StreamEnd): PendingEvent {
  const event = end.failure ? outcomeOfError(request, end.failure.error).event : returnedEvent(request, tool, source);
  return withResult({ ...event, outcome: { ...event.outcome, items: end.items } }, end.digested);
}

function withResult(event: AuditEvent, digested: Digested | undefined): PendingEvent {
  if (!digested) return { event };
  const outcome = { ...event.outcome, result_digest: digested.digest };
  return { event: { ...event, outcome }, salts: { result: digested.salt }, texts: { result: digested.text } };
}

/** A `failed` that throws or returns a promise has given no answer, so the call may or may not have had its effect. */
function judge(tool: Judging, result: unknown): AuditEvent['outcome'] {
  try {
    const answer: unknown = tool.failed?.(result as never);
    if (!isPromise(answer)) return { state: answer ? 'failed' : 'completed' };
    // An unhandled rejection would end the process.
    answer.catch(() => undefined);
  } catch {
    // The error is left out, because it is the check's and not the tool's.
  }
  return { state: 'failed', reason: 'result-unjudged', effect: 'unknown' };
}

function returnedEvent(request: AuditEvent, tool: Judging, result: unknown): AuditEvent {
  const outcome = judge(tool, result);
  const evidence = orUndefined(() => validated('evidence', tool.evidence?.(result as never) ?? [])) ?? [];
  const event = nextEvent(request, `action.${outcome.state}`, outcome);
  return { ...event, evidence_refs: [...(request.evidence_refs ?? []), ...evidence] };
}

/**
 * Builds the outcome event of a tool that threw. An error's message may hold content, so only its name and code are
 * recorded, and only if they are single words.
 */
export function outcomeOfError(request: AuditEvent, error: unknown): PendingEvent {
  if (error instanceof OutcomeUnknown)
    return { event: nextEvent(request, 'action.failed', { state: 'failed', reason: error.code, effect: 'unknown' }) };
  const word = (field: 'name' | 'code'): string | undefined =>
    orUndefined(() => /^[\w.-]{1,64}$/.exec((error as Record<string, string>)[field] ?? '')?.[0]);
  const outcome = { state: 'failed', reason: 'threw', error: { name: word('name'), code: word('code') } };
  return { event: nextEvent(request, 'action.failed', outcome) };
}
