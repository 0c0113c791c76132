import { randomUUID } from 'node:crypto';
import { messageOf } from '../../proofs/errors.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import { MAX_NAME_LENGTH, type ToolsConfig } from '../gateway/config.js';
import type { ActionRequest } from '../gateway/messages.js';
import { asLabel, underConfig } from '../gateway/rules.js';
import type { SharedRecorder } from '../gateway/shared-recorder.js';
import { errorCode } from '../recorder/errors.js';
import type { Party } from '../recorder/types.js';
import type { ToolCall } from './client-line.js';
import { objectAt, RPC_ERROR, type ProxyError } from './json-rpc.js';
import { toReport, type Outcome } from './outcome.js';

const NO_TOOL = '(unreadable)';

/** Passes one MCP session's calls to the recorder, each under the rule that the config gives its tool. */
export class Recording {
  readonly #recorder: SharedRecorder;
  readonly #config: ToolsConfig;
  readonly #onBehalfOf: Party | undefined;
  readonly #warn: (text: string) => void;
  readonly #task = `mcp/${randomUUID()}`;
  readonly #peers: Partial<Record<'client' | 'server', { name: string; release: string }>> = {};

  constructor(
    recorder: SharedRecorder,
    config: ToolsConfig,
    onBehalfOf: Party | undefined,
    warn: (text: string) => void,
  ) {
    this.#recorder = recorder;
    this.#config = config;
    this.#onBehalfOf = onBehalfOf;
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
    let action;
    try {
      action = await this.#recorder.begin(this.#request({ tool: call.name, parameters: call.arguments }), signal);
    } catch (error) {
      const [reason, message] = [errorCode(error), messageOf(error)];
      this.#warn(message);
      return { code: reason === 'bad-parameters' ? RPC_ERROR.params : RPC_ERROR.internal, reason, message };
    }
    await action.end(toReport(await forward()));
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
      const tool = typeof name === 'string' && name ? asLabel(name, MAX_NAME_LENGTH) : NO_TOOL;
      const policy = { decision: 'deny', id: 'mcp-proxy', version: 'none' } as const;
      return this.#recorder.begin(this.#request({ tool, policy, evidence: [`mcp-refusal/${reason}`] }));
    });
    await Promise.allSettled(denials);
  }

  #request(call: ActionRequest): ActionRequest {
    const { client, server } = this.#peers;
    const actor = { type: 'agent', id: client?.name ?? 'mcp-client' };
    const release = { software: client?.release, adapter: server?.release };
    return underConfig({ ...call, task: this.#task, actor, on_behalf_of: this.#onBehalfOf, release }, this.#config);
  }
}
