import { createHash } from 'node:crypto';
import type { Router } from 'express';
import { canonicalJson } from '../../../proofs/json/canonical.js';
import { strictRouter } from '../../service/http/app.js';
import { readBody } from '../../service/http/request.js';
import { INTERRUPTED, type Actions, type OpenAction } from '../actions.js';
import { readConfig } from '../config.js';
import type { ActionRequest, OutcomeReport } from '../messages.js';
import { untilCallerLeaves } from '../routes.js';
import { underConfig } from '../rules.js';
import { readEvent } from './events.js';
import { MAX_EVENT_BYTES } from './kinds.js';

/** What the gateway does once an event is recorded. */
export interface HookListener {
  onActivity(): void;
  onOutcome(): Promise<unknown>;
  onSessionEnd(): Promise<unknown>;
}

interface OpenCall {
  task: string | undefined;
  id: string | undefined;
  hash: string;
  action: OpenAction;
}

function hashOf({ tool, parameters }: ActionRequest): string {
  return createHash('sha256')
    .update(canonicalJson([tool, parameters]))
    .digest('hex');
}

/** The route to which `anchorlog hook` sends an event, with its own options in the query. */
export function hookRoute(actions: Actions, listener: HookListener): Router {
  /** The oldest is first. */
  const open = new Set<OpenCall>();

  async function begin(call: ActionRequest, left: AbortController): Promise<void> {
    const hash = hashOf(call);
    const action = await actions.begin(call, left);
    if (left.signal.aborted) return action.end(INTERRUPTED);
    const entry = { task: call.task, id: call.tool_call_id, hash, action };
    open.add(entry);
    void action.ended.then(() => open.delete(entry));
  }

  async function finish(call: ActionRequest, outcome: OutcomeReport): Promise<void> {
    const hash = hashOf(call);
    // Gemini CLI gives no ID. Of calls with the same tool and input, an older one may have been refused by the user.
    const entry = [...open].findLast(
      (entry) => entry.task === call.task && entry.id === call.tool_call_id && (entry.id || entry.hash === hash),
    );
    if (entry) open.delete(entry);
    if (entry?.hash === hash) return actions.report(entry.action, outcome);
    // What ran is not what was witnessed, as when another hook has rewritten the input.
    await entry?.action.end({ state: 'unknown', reason: 'input-changed' });
    await actions.observe(call, outcome);
  }

  return strictRouter().post('/hook', async (request, response) => {
    const left = untilCallerLeaves(response);
    const event = readEvent(await readBody(request, { limit: MAX_EVENT_BYTES }));
    if (event.kind === 'end') {
      const ofSession = [...open].filter(({ task }) => task === event.task);
      await Promise.all(ofSession.map(({ action }) => action.end(INTERRUPTED)));
      await listener.onSessionEnd();
    } else if (event.kind !== 'start') {
      const { config, type, id } = request.query as Partial<Record<string, string>>;
      const on_behalf_of = type && id ? { type, id } : undefined;
      // Once a tool has run, a config that has broken since must not lose its outcome.
      const rules = await readConfig(config).catch((error: Error) =>
        event.kind === 'after' ? readConfig(undefined) : Promise.reject(error),
      );
      const call = underConfig({ ...event.call, on_behalf_of }, rules);
      if (event.kind === 'before') await begin(call, left);
      else await finish(call, event.outcome).then(listener.onOutcome);
    }
    if (event.kind !== 'end') listener.onActivity();
    response.status(204).end();
  });
}
