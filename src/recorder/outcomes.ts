import { copyAsJson, randomHex, saltedDigest } from './digests.js';
import { follow, type AuditEvent, type EventDraft } from './events.js';
import { checked } from './options.js';
import type { AnyToolOptions } from './requests.js';

/** The tool has run, so nothing that goes wrong in describing that may keep it off the record. */
function orNothing<T>(describe: () => T): T | undefined {
  try {
    return describe();
  } catch {
    return undefined;
  }
}

export function outcomeOfResult(request: AuditEvent, tool: AnyToolOptions, result: unknown): EventDraft {
  const salt = randomHex();
  const digest = result === undefined ? undefined : orNothing(() => saltedDigest(copyAsJson(result), salt).digest);
  const state = orNothing(() => tool.failed?.(result as never)) ? 'failed' : 'completed';
  const evidence = orNothing(() => checked('evidence', tool.evidence?.(result as never) ?? [])) ?? [];
  const event = follow(request, `action.${state}`, { state, result_digest: digest });
  const salts = digest === undefined ? undefined : { result: salt };
  return { event: { ...event, evidence_refs: [...(request.evidence_refs ?? []), ...evidence] }, salts };
}

/** An error's message may hold content, so only its name and its code are kept, and only if they are single words. */
export function outcomeOfError(request: AuditEvent, error: unknown): EventDraft {
  const word = (field: 'name' | 'code'): string | undefined =>
    orNothing(() => /^[\w.-]{1,64}$/.exec((error as Record<string, string>)[field] ?? '')?.[0]);
  const outcome = { state: 'failed', reason: 'threw', error: { name: word('name'), code: word('code') } };
  return { event: follow(request, 'action.failed', outcome) };
}
