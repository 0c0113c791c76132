import pLimit from 'p-limit';
import { messageOf } from '../../proofs/errors.js';
import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import { DEFAULT_RULE, MAX_NAME_LENGTH, type ToolsConfig } from '../gateway/config.js';
import type { ActionRequest } from '../gateway/messages.js';
import { asLabel, resourceProblem, underConfig } from '../gateway/rules.js';
import type { SharedRecorder } from '../gateway/shared-recorder.js';
import { errorCode } from '../recorder/errors.js';
import type { Party } from '../recorder/types.js';
import type { Call, Owner } from './call.js';
import { badParameters } from './client-message.js';
import { RPC_ERROR, type ProxyError } from './json-rpc.js';

const NO_TOOL = '(unreadable)';
const PARALLEL_DENIALS = 16;

/** What a client or a server says of itself. */
export interface Peer {
  name: string;
  release: string;
}

export interface NewAction extends Pick<ActionRequest, 'tool' | 'parameters' | 'evidence' | 'policy'> {
  client: Peer | undefined;
}

export function toPeer(info: unknown): Peer | undefined {
  const { name, version } = isJsonObject(info) ? info : ({} as JsonObject);
  if (typeof name !== 'string' || name === '') return undefined;
  return { name: asLabel(name), release: asLabel(typeof version === 'string' ? `${name}/${version}` : name) };
}

/** Passes a proxy's calls to the recorder, each under the rule that the config gives its tool. Nothing here rejects. */
export class Recording {
  /** What the server last said of itself. */
  server: Peer | undefined;
  readonly #recorder: SharedRecorder;
  readonly #config: ToolsConfig;
  readonly #onBehalfOf: Party | undefined;
  readonly #warn: (text: string) => void;
  readonly #denials = pLimit(PARALLEL_DENIALS);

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

  failureModeOf(tool: string): string {
    return (this.#config.tools.get(tool) ?? DEFAULT_RULE).on_failure.mode;
  }

  /** Gives the call its action, once it may run. @returns the reason if it may not. */
  async begin(call: Call, action: NewAction, signal: AbortSignal): Promise<ProxyError | undefined> {
    try {
      call.action = await this.#recorder.begin(this.#request(call.owner, action), signal);
      return undefined;
    } catch (error) {
      const problem = resourceProblem(action, this.#config);
      return this.#refusal(problem ? badParameters(problem) : toProxyError(error));
    }
  }

  /** Records input to a call. @returns the reason if the server must not get it. */
  async supply(call: Call, input: JsonObject, signal: AbortSignal): Promise<ProxyError | undefined> {
    try {
      return void (await call.action!.recordInput(input, signal));
    } catch (error) {
      return this.#refusal(toProxyError(error));
    }
  }

  /** Records calls that the proxy refused by itself, as denied. */
  async recordRefusal(
    { reason, message }: ProxyError,
    owner: Owner,
    calls: readonly { name?: unknown; client: Peer | undefined }[],
  ): Promise<void> {
    this.#warn(`a message was not passed to the server: ${message}`);
    const denials = calls.map(({ name, client }) => {
      const tool = typeof name === 'string' && name ? asLabel(name, MAX_NAME_LENGTH) : NO_TOOL;
      const policy = { decision: 'deny', id: 'mcp-proxy', version: 'none' } as const;
      const request = this.#request(owner, { tool, policy, client, evidence: [`mcp-refusal/${reason}`] });
      return this.#denials(() => this.#recorder.begin(request));
    });
    await Promise.allSettled(denials);
  }

  #refusal(fault: ProxyError): ProxyError {
    this.#warn(fault.message);
    return fault;
  }

  #request(task: Owner, { client, ...action }: NewAction): ActionRequest {
    const actor = { type: 'agent', id: client?.name ?? 'mcp-client' };
    const release = { software: client?.release, adapter: this.server?.release };
    return underConfig({ ...action, task, actor, on_behalf_of: this.#onBehalfOf, release }, this.#config);
  }
}

function toProxyError(error: unknown): ProxyError {
  const [reason, message] = [errorCode(error), messageOf(error)];
  return reason === 'bad-parameters' ? badParameters(message) : { code: RPC_ERROR.internal, reason, message };
}
