import { copyAsJson, randomHex, saltedDigest } from './digests.js';
import { OutcomeUnknown } from './errors.js';
import { nextEvent, type AuditEvent, type PendingEvent } from './events.js';
import { validated } from './options.js';
import type { AnyToolOptions } from './requests.js';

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
  tool: Pick<AnyToolOptions, 'failed' | 'evidence'>,
  result: unknown,
): PendingEvent {
  const salt = randomHex();
  const digest = result === undefined ? undefined : orUndefined(() => saltedDigest(copyAsJson(result), salt).digest);
  const state = orUndefined(() => tool.failed?.(result as never)) ? 'failed' : 'completed';
  const evidence = orUndefined(() => validated('evidence', tool.evidence?.(result as never) ?? [])) ?? [];
  const event = nextEvent(request, `action.${state}`, { state, result_digest: digest });
  const salts = digest === undefined ? undefined : { result: salt };
  return { event: { ...event, evidence_refs: [...(request.evidence_refs ?? []), ...evidence] }, salts };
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
