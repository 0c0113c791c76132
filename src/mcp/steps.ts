// What must be recorded before a client's message may go to the server.

import { canonicalJson } from '../../proofs/json/canonical.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import { fingerprint, stateOf, type Call, type Owner } from './call.js';
import type { Calls } from './calls.js';
import { CALL, TASK_UPDATE } from './client-message.js';
import { objectAt, type Message, type ProxyError } from './json-rpc.js';
import type { Question } from './questions.js';
import type { NewAction, Peer, Recording } from './recording.js';

/** Marks an action that has input which the proxy could not tie to an open action. */
const UNLINKED = 'mcp-input/unlinked';
const MAX_CANDIDATES = 16;

/** What one message adds to the chain: a new action, input to an action, or both. */
export interface Step {
  message: Message;
  call: Call;
  begin?: NewAction;
  input?: JsonObject;
  /** Whether the answer to this message is the call's. */
  getsAnswer: boolean;
}

export interface Sender {
  calls: Calls;
  owner: Owner;
  client: Peer | undefined;
  /** False if the sender may not be the client that began the owner's calls. */
  mayContinue: boolean;
}

/** @param question is what the message answers, if it is an answer that is recorded. */
export function planStep(message: Message, question: Question | undefined, sender: Sender): Step | undefined {
  if (question) {
    const { method, calls, isCertain } = question;
    return planInput(message, method, { result: message.exact().result }, calls, isCertain, sender);
  }
  const { method } = message.value;
  if (method !== CALL && method !== TASK_UPDATE) return undefined;
  const params = objectAt(message.exact(), 'params');
  if (method === CALL) return planCall(message, params, sender);
  const { taskId, inputResponses } = params;
  const tasks = sender.calls.withTask(sender.owner, taskId);
  return planInput(message, method, { taskId, inputResponses }, tasks, true, sender);
}

function planCall(message: Message, params: JsonObject, { calls, owner, client, mayContinue }: Sender): Step {
  const [tool, parameters] = [params.name as string, objectAt(params, 'arguments')];
  const subject = fingerprint(canonicalJson([client?.name, tool, parameters]));
  const given = { inputResponses: params.inputResponses ?? undefined, requestState: params.requestState ?? undefined };
  const input = Object.values(given).some((value) => value !== undefined) ? given : undefined;
  const paused = input && mayContinue && calls.findPaused(owner, subject, stateOf(params));
  if (paused) {
    paused.state = 'waiting';
    return { message, call: paused, input, getsAnswer: true };
  }
  const begin = { tool, parameters, client, evidence: input && [UNLINKED] };
  return { message, call: calls.create(owner, subject), begin, input, getsAnswer: true };
}

/** Input goes into a call's action only if it is known to be that call's. Otherwise it is an action of its own. */
function planInput(
  message: Message,
  method: string,
  input: JsonObject,
  candidates: readonly Call[],
  isCertain: boolean,
  { calls, owner, client, mayContinue }: Sender,
): Step {
  const open = mayContinue ? candidates.filter(({ isOpen }) => isOpen) : [];
  if (isCertain && open.length === 1) return { message, call: open[0]!, input, getsAnswer: false };
  const evidence = [UNLINKED, ...open.slice(0, MAX_CANDIDATES).map(({ action }) => `action/${action!.id}`)];
  const begin = { tool: method, parameters: input, client, evidence };
  return { message, call: calls.create(owner), begin, getsAnswer: method === TASK_UPDATE };
}

/**
 * Records the steps of one line or body. It passes whole or not at all, so the first refusal withdraws the rest.
 * @returns that refusal.
 */
export async function recordSteps(
  steps: readonly Step[],
  record: Pick<Recording, 'begin' | 'supply'>,
  withdrawal: AbortController,
): Promise<ProxyError | undefined> {
  let first: ProxyError | undefined;
  const recordStep = async ({ call, begin, input }: Step): Promise<void> => {
    let fault = begin && (await record.begin(call, begin, withdrawal.signal));
    if (input && !fault) fault = await record.supply(call, input, withdrawal.signal);
    first ??= fault;
    if (fault) withdrawal.abort();
  };
  await Promise.all(steps.map(recordStep));
  return first;
}

/** Undoes the steps of a message that does not go to the server. A call that it would have continued stays open. */
export async function undoSteps(steps: readonly Step[], { reason }: ProxyError): Promise<void> {
  for (const { call, begin, getsAnswer } of steps) if (!begin && getsAnswer) call.state = 'paused';
  const outcome = { state: 'failed', error: { name: 'NotPassedOn', code: reason } } as const;
  await Promise.all(steps.filter(({ begin }) => begin).map(({ call }) => call.end(outcome)));
}
