// This folder records the hook events of Claude Code, Gemini CLI and Codex. `anchorlog hook` loads only this file, and
// passes each event on as it came. The gateway reads it in events.ts, and pairs a call's two events in route.ts.

import { AnchorlogError } from '../../../proofs/errors.js';

/** The size of the largest event. */
export const MAX_EVENT_BYTES = 48 * 1024 * 1024;

/** The events of each host that are used. The first is the one that can block a tool. */
export const HOST_EVENTS = {
  claude: ['PreToolUse', 'PostToolUse', 'PostToolUseFailure', 'SessionStart', 'SessionEnd'],
  gemini: ['BeforeTool', 'AfterTool', 'SessionStart', 'SessionEnd'],
  codex: ['PreToolUse', 'PostToolUse', 'SessionStart', 'SessionEnd'],
} as const;
export type Host = keyof typeof HOST_EVENTS;

export type EventKind = 'before' | 'after' | 'start' | 'end' | 'ignored';

const KINDS = new Map<unknown, EventKind>([
  ['PreToolUse', 'before'],
  ['BeforeTool', 'before'],
  ['PostToolUse', 'after'],
  ['PostToolUseFailure', 'after'],
  ['AfterTool', 'after'],
  // This only starts the gateway, so that the first tool need not wait for it.
  ['SessionStart', 'start'],
  ['SessionEnd', 'end'],
  ['PermissionRequest', 'ignored'],
  ['PermissionDenied', 'ignored'],
]);

/** @throws `malformed` for anything unknown that may be asking whether a tool can run. */
export function kindOf(event: unknown): EventKind {
  const { hook_event_name: name, tool_name: tool } = Object(event) as Record<string, unknown>;
  const kind = KINDS.get(name) ?? (typeof name === 'string' && tool === undefined ? 'ignored' : undefined);
  if (kind) return kind;
  throw new AnchorlogError('malformed', 'the event has no "hook_event_name" of Claude Code, Gemini CLI or Codex');
}

export function parseLeniently(event: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(event));
  } catch {
    // The parser's own message quotes the text, which is content.
    throw new AnchorlogError('malformed', 'the event is not JSON');
  }
}
