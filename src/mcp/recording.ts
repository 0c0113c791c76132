import { randomUUID } from 'node:crypto';
import { AnchorlogError, messageOf, quote } from '../../proofs/errors.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import { codeOf } from '../recorder/errors.js';
import { guardUnlisted, type Recorder } from '../recorder/recorder.js';
import type { CallOptions, GuardedTool, Party } from '../recorder/types.js';
import { MAX_NAME_LENGTH, type ToolCall } from './client-line.js';
import { DEFAULT_RULE, type McpConfig, type ToolRule } from './config.js';
import { objectAt, RPC_ERROR, type Fault } from './json-rpc.js';
import { resultOf, type Outcome, type Result } from './outcome.js';
import { lookalike } from './spelling.js';

const MAX_LABEL_LENGTH = 1000;
const NO_TOOL = '(unreadable)';

export const UNNAMED_CLIENT: Party = { type: 'agent', id: 'mcp-client' };

function asLabel(text: string, most = MAX_LABEL_LENGTH): string {
  return (text.length > most ? `${text.slice(0, most - 1)}…` : text).toWellFormed();
}

function resourceOf(name: string, parameters: JsonObject, argument: string | undefined): string {
  if (argument === undefined) return `tool/${name}`;
  const twin = lookalike(Object.keys(parameters), [argument]);
  if (twin) throw new AnchorlogError('bad-argument', `another key could be taken for ${quote(argument)}`);
  if (!Object.hasOwn(parameters, argument)) return `tool/${name}`;
  const value = parameters[argument];
  return asLabel(typeof value === 'string' && value !== '' ? value : JSON.stringify(value));
}

function unreadable(): never {
  throw new AnchorlogError('bad-argument', 'the proxy refused the message');
}

/** Puts one session's calls to the recorder, each under its tool's rule. */
export class Recording {
  readonly #recorder: Recorder;
  readonly #config: McpConfig;
  readonly #warn: (text: string) => void;
  readonly #task = `mcp/${randomUUID()}`;
  readonly #peers: Partial<Record<'client' | 'server', { name: string; release: string }>> = {};
  /** The recorder keeps each guard, so a guard finds its call by the signal and holds on to none. */
  readonly #forwards = new WeakMap<AbortSignal, () => Promise<Outcome>>();

  constructor(recorder: Recorder, config: McpConfig, warn: (text: string) => void) {
    [this.#recorder, this.#config, this.#warn] = [recorder, config, warn];
  }

  /** Takes what a side says of itself in `initialize`. The first word stands. */
  introduce(side: 'client' | 'server', { name, version }: JsonObject): void {
    if (typeof name !== 'string' || name === '') return;
    const release = typeof version === 'string' ? `${name}/${version}` : name;
    this.#peers[side] ??= { name: asLabel(name), release: asLabel(release) };
  }

  /** Calls `forward` at most once, when the call may run. Never rejects. @returns why the call did not run. */
  async run(call: ToolCall, signal: AbortSignal, forward: () => Promise<Outcome>): Promise<Fault | undefined> {
    let hasRun = false;
    this.#forwards.set(signal, () => {
      hasRun = true;
      return forward();
    });
    try {
      await this.#guard(call.name)(call.arguments, { ...this.#context(), signal });
    } catch (error) {
      if (hasRun) return undefined;
      const [reason, message] = [codeOf(error), messageOf(error)];
      this.#warn(message);
      return { code: reason === 'bad-parameters' ? RPC_ERROR.params : RPC_ERROR.internal, reason, message };
    }
    return undefined;
  }

  /** Records a line that was stopped before the recorder saw it, as one denied call for each tool that it names. */
  async refused({ reason, message }: Fault, messages: readonly JsonObject[]): Promise<void> {
    this.#warn(`a message was not passed to the server: ${message}`);
    const calls = messages.filter(({ method }) => method === 'tools/call');
    const denials = (calls.length > 0 ? calls : [{}]).map((call) => {
      const { name } = objectAt(call, 'params');
      const tool = this.#guard(typeof name === 'string' && name ? asLabel(name, MAX_NAME_LENGTH) : NO_TOOL, unreadable);
      return tool({}, { ...this.#context(), evidence: [`mcp-refusal/${reason}`] });
    });
    await Promise.allSettled(denials);
  }

  #context(): CallOptions {
    const { client } = this.#peers;
    return { task: this.#task, actor: this.#config.actor ?? (client && { type: 'agent', id: client.name }) };
  }

  /** The recorder denies a call whose resource cannot be worked out. */
  #guard(name: string, findResource = resourceOf): GuardedTool<JsonObject, Result> {
    const { resourceArgument, ...rule }: ToolRule = this.#config.tools.get(name) ?? DEFAULT_RULE;
    const { client, server } = this.#peers;
    return this.#recorder[guardUnlisted]<JsonObject, Result>(
      {
        ...rule,
        name,
        resource: (parameters) => findResource(name, parameters, resourceArgument),
        release: { software: client?.release, adapter: server?.release, ...this.#config.release },
        failed: ({ failed }) => failed,
        // The client that waited for the answer ends with this process.
        resume: false,
      },
      async (_, { signal }) => resultOf(await this.#forwards.get(signal!)!()),
    );
  }
}
