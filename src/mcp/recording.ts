import { randomUUID } from 'node:crypto';
import { AnchorlogError, messageOf, quote } from '../../proofs/errors.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import { errorCode } from '../recorder/errors.js';
import { guardUnlisted, type Recorder } from '../recorder/recorder.js';
import type { CallOptions, GuardedTool, Party } from '../recorder/types.js';
import { findLookalike } from './ambiguous-keys.js';
import { MAX_NAME_LENGTH, type ToolCall } from './client-line.js';
import { DEFAULT_RULE, type McpConfig, type ToolRule } from './config.js';
import { objectAt, RPC_ERROR, type ProxyError } from './json-rpc.js';
import { toRecordedResult, type Outcome, type RecordedResult } from './outcome.js';

const MAX_LABEL_LENGTH = 1000;
const NO_TOOL = '(unreadable)';

export const UNNAMED_CLIENT: Party = { type: 'agent', id: 'mcp-client' };

function asLabel(text: string, maxLength = MAX_LABEL_LENGTH): string {
  return (text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text).toWellFormed();
}

function findResourceName(name: string, parameters: JsonObject, argument: string | undefined): string {
  if (argument === undefined) return `tool/${name}`;
  const similarKey = findLookalike(Object.keys(parameters), [argument]);
  if (similarKey) throw new AnchorlogError('bad-argument', `another key could be taken for ${quote(argument)}`);
  if (!Object.hasOwn(parameters, argument)) return `tool/${name}`;
  const value = parameters[argument];
  return asLabel(typeof value === 'string' && value !== '' ? value : JSON.stringify(value));
}

function rejectResource(): never {
  throw new AnchorlogError('bad-argument', 'the proxy refused the message');
}

/** Passes one MCP session's calls to the recorder, each under the rule that the config gives its tool. */
export class Recording {
  readonly #recorder: Recorder;
  readonly #config: McpConfig;
  readonly #warn: (text: string) => void;
  readonly #task = `mcp/${randomUUID()}`;
  readonly #peers: Partial<Record<'client' | 'server', { name: string; release: string }>> = {};
  /**
   * The function that forwards each call, by the call's signal. A guarded tool finds it here, and so holds no reference
   * to a call itself.
   */
  readonly #forwards = new WeakMap<AbortSignal, () => Promise<Outcome>>();

  constructor(recorder: Recorder, config: McpConfig, warn: (text: string) => void) {
    this.#recorder = recorder;
    this.#config = config;
    this.#warn = warn;
  }

  /** Notes the name and version that a side gives in `initialize`. A later `initialize` cannot change them. */
  notePeer(side: 'client' | 'server', { name, version }: JsonObject): void {
    if (typeof name !== 'string' || name === '') return;
    const release = typeof version === 'string' ? `${name}/${version}` : name;
    this.#peers[side] ??= { name: asLabel(name), release: asLabel(release) };
  }

  /**
   * Records a call, and calls `forward` at most once, when the call may run. It never rejects.
   * @returns the reason if the call did not run.
   */
  async run(call: ToolCall, signal: AbortSignal, forward: () => Promise<Outcome>): Promise<ProxyError | undefined> {
    let hasRun = false;
    this.#forwards.set(signal, () => {
      hasRun = true;
      return forward();
    });
    try {
      await this.#guard(call.name)(call.arguments, { ...this.#context(), signal });
    } catch (error) {
      if (hasRun) return undefined;
      const [reason, message] = [errorCode(error), messageOf(error)];
      this.#warn(message);
      return { code: reason === 'bad-parameters' ? RPC_ERROR.params : RPC_ERROR.internal, reason, message };
    }
    return undefined;
  }

  /**
   * Records a line that the proxy refused by itself, as one denied call for each `tools/call` in it, or one if there is
   * none.
   */
  async recordRefusal({ reason, message }: ProxyError, messages: readonly JsonObject[]): Promise<void> {
    this.#warn(`a message was not passed to the server: ${message}`);
    const calls = messages.filter(({ method }) => method === 'tools/call');
    const denials = (calls.length > 0 ? calls : [{}]).map((call) => {
      const { name } = objectAt(call, 'params');
      const tool = this.#guard(
        typeof name === 'string' && name ? asLabel(name, MAX_NAME_LENGTH) : NO_TOOL,
        rejectResource,
      );
      return tool({}, { ...this.#context(), evidence: [`mcp-refusal/${reason}`] });
    });
    await Promise.allSettled(denials);
  }

  #context(): CallOptions {
    const { client } = this.#peers;
    return { task: this.#task, actor: this.#config.actor ?? (client && { type: 'agent', id: client.name }) };
  }

  /**
   * Guards a tool under its rule. The recorder denies the call if `findResource` throws, which is how `recordRefusal`
   * gets a denial recorded.
   */
  #guard(name: string, findResource = findResourceName): GuardedTool<JsonObject, RecordedResult> {
    const { resourceArgument, ...rule }: ToolRule = this.#config.tools.get(name) ?? DEFAULT_RULE;
    const { client, server } = this.#peers;
    return this.#recorder[guardUnlisted]<JsonObject, RecordedResult>(
      {
        ...rule,
        name,
        resource: (parameters) => findResource(name, parameters, resourceArgument),
        release: { software: client?.release, adapter: server?.release, ...this.#config.release },
        failed: ({ failed }) => failed,
        // A queued call is not resumed after a restart, because the client's session ends with this process.
        resume: false,
      },
      async (_, { signal }) => toRecordedResult(await this.#forwards.get(signal!)!()),
    );
  }
}
