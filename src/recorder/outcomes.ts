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

function returnedEvent(request: AuditEvent, tool: Judging, result: unknown): AuditEvent {
  const state = orUndefined(() => tool.failed?.(result as never)) ? 'failed' : 'completed';
  const evidence = orUndefined(() => validated('evidence', tool.evidence?.(result as never) ?? [])) ?? [];
  const event = nextEvent(request, `action.${state}`, { state });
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
